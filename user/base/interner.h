/*
 * Gives each distinct byte string a dense id, counted from zero. The stored copies never move,
 * are 8-byte aligned and are followed by a NUL, so they serve as C strings and as structures.
 * All zeroes is the empty interner.
 */
#pragma once

#include <stdint.h>

#include "user/base/hash.h"
#include "user/base/vec.h"

#define INTERNER_ABSENT UINT32_MAX
#define INTERNER_BATCH 32

struct interned {
	const void *bytes;
	size_t size;
};

/* With the hash here, neither a search nor growth visits the entries of other strings. */
struct interner_slot {
	uint32_t hash;
	uint32_t id; /* Plus one, or zero. */
};

struct interner {
	VEC(struct interned) entries;
	struct interner_slot *slots;
	size_t slot_count;
	VEC(char *) blocks;
	char *block_next;
	size_t block_left;
	size_t stored_bytes;
};

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size);
/* Adds at most INTERNER_BATCH strings, in order. Their cache misses overlap. */
void interner_add_batch(struct interner *interner, const struct interned *strings, size_t count,
			uint32_t *ids);
uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size);
size_t interner_memory(const struct interner *interner);
void interner_free(struct interner *interner);

static inline uint32_t interner_count(const struct interner *interner)
{
	return (uint32_t)interner->entries.count;
}

static inline const void *interner_bytes(const struct interner *interner, uint32_t id)
{
	return interner->entries.items[id].bytes;
}

static inline size_t interner_size(const struct interner *interner, uint32_t id)
{
	return interner->entries.items[id].size;
}
