/*
 * Gives each distinct byte string a dense id, counted from zero. The stored copies never move,
 * are 8-byte aligned and are followed by a NUL, so they serve as C strings and as structures.
 * All zeroes is the empty interner.
 */
#pragma once

#include <stdint.h>

#include "user/base/vec.h"

#define INTERNER_ABSENT UINT32_MAX

struct interned {
	const void *bytes;
	uint32_t size;
	uint32_t hash;
};

struct interner {
	VEC(struct interned) entries;
	uint32_t *slots; /* Id plus one, or zero. */
	size_t slot_count;
	VEC(char *) blocks;
	char *block_next;
	size_t block_left;
	size_t stored_bytes;
};

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size);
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

uint64_t hash_bytes(const void *bytes, size_t size);
