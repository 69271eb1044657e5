/*
 * A hash map from any 64-bit key to a non-zero 64-bit value or a non-null pointer, so that zero
 * can mean "absent". All zeroes is the empty map.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "user/base/hash.h"

struct intmap_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
};

struct intmap {
	struct intmap_entry *entries;
	size_t capacity; /* Zero or a power of two. */
	size_t count;
};

static inline size_t intmap_home(const struct intmap *map, uint64_t key)
{
	return keyed_hash_number(key) & (map->capacity - 1);
}

/* The entry that holds `key`, or the empty one where it belongs. The map must have capacity. */
static inline struct intmap_entry *intmap_probe(const struct intmap *map, uint64_t key)
{
	size_t index = intmap_home(map, key);

	while (map->entries[index].value && map->entries[index].key != key)
		index = (index + 1) & (map->capacity - 1);
	return &map->entries[index];
}

static inline uint64_t intmap_get(const struct intmap *map, uint64_t key)
{
	return map->count ? intmap_probe(map, key)->value : 0;
}

static inline void *intmap_get_pointer(const struct intmap *map, uint64_t key)
{
	return map->count ? intmap_probe(map, key)->pointer : NULL;
}

void intmap_put(struct intmap *map, uint64_t key, uint64_t value);
void intmap_remove(struct intmap *map, uint64_t key);
void intmap_free(struct intmap *map);

static inline void intmap_put_pointer(struct intmap *map, uint64_t key, const void *pointer)
{
	intmap_put(map, key, (uintptr_t)pointer);
}

/* The first entry in use after `previous`, or from the start if that is NULL. */
struct intmap_entry *intmap_next(const struct intmap *map, const struct intmap_entry *previous);

/* The order differs from run to run. Keys must not be added or removed during the loop. */
#define intmap_for_each(entry, map) \
	for (struct intmap_entry *entry = NULL; (entry = intmap_next(map, entry));)
