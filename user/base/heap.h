/* A priority queue for merging by time. The first item is the earliest. All zeroes is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "user/base/vec.h"

struct heap_item {
	uint64_t time;
	uint64_t rank; /* Decides between equal times. */
	void *source;
};

typedef VEC(struct heap_item) time_heap;

static inline bool heap_is_earlier(const struct heap_item *a, const struct heap_item *b)
{
	return a->time < b->time || (a->time == b->time && a->rank < b->rank);
}

static inline void heap_push(time_heap *heap, struct heap_item item)
{
	size_t at = heap->count;

	vec_extend(heap, 1);
	for (; at && heap_is_earlier(&item, &heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = item;
}

/* Gives the first item another time, and moves it to its place. */
static inline void heap_postpone_first(time_heap *heap, uint64_t time)
{
	struct heap_item *items = heap->items;
	struct heap_item item = { time, items->rank, items->source };
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		if (child + 1 < heap->count && heap_is_earlier(&items[child + 1], &items[child]))
			child++;
		if (!heap_is_earlier(&items[child], &item))
			break;
		items[at] = items[child];
	}
	items[at] = item;
}

static inline void heap_remove_first(time_heap *heap)
{
	heap->items[0] = heap->items[--heap->count];
	heap_postpone_first(heap, heap->items[0].time);
}
