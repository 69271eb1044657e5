/* Growable arrays of any element type. All zeroes is the empty array. */
#pragma once

#include <string.h>

#include "user/base/memory.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Makes room for `extra` more items. */
#define vec_reserve(vec, extra)                                                   \
	((vec)->capacity - (vec)->count >= (size_t)(extra)                        \
		 ? (void)0                                                        \
		 : (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, \
						  (vec)->count + (extra), sizeof(*(vec)->items))))

/* Adds `extra` uninitialised items and returns the first. */
#define vec_extend(vec, extra)                         \
	({                                             \
		size_t extra_ = (extra);               \
		vec_reserve(vec, extra_ ? extra_ : 1); \
		(vec)->count += extra_;                \
		&(vec)->items[(vec)->count - extra_];  \
	})

#define vec_push(vec, ...)                                     \
	({                                                     \
		__typeof__(*(vec)->items) item_ = __VA_ARGS__; \
		*vec_extend(vec, 1) = item_;                   \
	})

#define vec_append(vec, source, length)                                                            \
	({                                                                                         \
		size_t length_ = (length);                                                         \
		if (length_)                                                                       \
			memcpy(vec_extend(vec, length_), source, length_ * sizeof(*(vec)->items)); \
	})

#define vec_insert(vec, index, item)                                          \
	({                                                                    \
		size_t index_ = (index);                                      \
		vec_extend(vec, 1);                                           \
		memmove(&(vec)->items[index_ + 1], &(vec)->items[index_],     \
			((vec)->count - 1 - index_) * sizeof(*(vec)->items)); \
		(vec)->items[index_] = (item);                                \
	})

/* Keeps the order of the rest. */
#define vec_remove(vec, index)                                              \
	({                                                                  \
		size_t index_ = (index);                                    \
		memmove(&(vec)->items[index_], &(vec)->items[index_ + 1],   \
			(--(vec)->count - index_) * sizeof(*(vec)->items)); \
	})

/* The item at `index`. If the array is too short, it is first lengthened with zeroes. */
#define vec_slot(vec, index)                                                                    \
	({                                                                                      \
		size_t index_ = (index);                                                        \
		if (__builtin_expect(index_ >= (vec)->count, 0)) {                              \
			size_t missing_ = index_ + 1 - (vec)->count;                            \
			memset(vec_extend(vec, missing_), 0, missing_ * sizeof(*(vec)->items)); \
		}                                                                               \
		&(vec)->items[index_];                                                          \
	})

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_for_each(item, vec)                              \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     (vec)->count && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare) \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_free(vec) (free((vec)->items), (void)memset(vec, 0, sizeof(*(vec))))

/* The result of a qsort comparison of two numbers. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = *capacity + *capacity / 2 + 8;

	*capacity = needed > grown ? needed : grown;
	return xreallocarray(items, *capacity, item_size);
}

typedef VEC(unsigned char) byte_vec;
