#include "user/base/interner.h"

#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
	SMALLEST_BLOCK = 256,
	LARGEST_BLOCK = 1 << 20,
};

uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

static uint32_t *probe(const struct interner *interner, const struct interned *wanted)
{
	size_t mask = interner->slot_count - 1;

	for (size_t index = wanted->hash & mask;; index = (index + 1) & mask) {
		uint32_t *slot = &interner->slots[index];

		if (!*slot)
			return slot;

		const struct interned *entry = &interner->entries.items[*slot - 1];

		if (entry->hash == wanted->hash && entry->size == wanted->size &&
		    (!entry->size || !memcmp(entry->bytes, wanted->bytes, entry->size)))
			return slot;
	}
}

static void grow_slots(struct interner *interner)
{
	free(interner->slots);
	interner->slot_count = MAX(interner->slot_count * 2, 16);
	interner->slots = xcalloc(interner->slot_count, sizeof(*interner->slots));
	for (uint32_t id = 0; id < interner_count(interner); id++)
		*probe(interner, &interner->entries.items[id]) = id + 1;
}

static const void *store(struct interner *interner, const void *bytes, size_t size)
{
	size_t padded = roundup(size + 1, 8);

	if (padded > interner->block_left) {
		size_t usual = MIN(MAX(interner->stored_bytes / 4, SMALLEST_BLOCK), LARGEST_BLOCK);

		interner->block_left = MAX(usual, padded);
		interner->block_next = xreallocarray(NULL, interner->block_left, 1);
		interner->stored_bytes += interner->block_left;
		vec_push(&interner->blocks, interner->block_next);
	}

	char *copy = interner->block_next;

	if (size)
		memcpy(copy, bytes, size);
	copy[size] = 0;
	interner->block_next += padded;
	interner->block_left -= padded;
	return copy;
}

static struct interned describe(const void *bytes, size_t size)
{
	return (struct interned){ bytes, (uint32_t)size, (uint32_t)hash_bytes(bytes, size) };
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
	struct interned entry = describe(bytes, size);

	if (interner->entries.count * 2 >= interner->slot_count)
		grow_slots(interner);

	uint32_t *slot = probe(interner, &entry);

	if (!*slot) {
		entry.bytes = store(interner, bytes, size);
		vec_push(&interner->entries, entry);
		*slot = interner_count(interner);
	}
	return *slot - 1;
}

uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size)
{
	struct interned entry = describe(bytes, size);

	return interner->slot_count ? *probe(interner, &entry) - 1 : INTERNER_ABSENT;
}

size_t interner_memory(const struct interner *interner)
{
	return interner->stored_bytes + interner->slot_count * sizeof(*interner->slots) +
	       interner->entries.capacity * sizeof(*interner->entries.items);
}

void interner_free(struct interner *interner)
{
	vec_for_each(block, &interner->blocks)
		free(*block);
	vec_free(&interner->blocks);
	vec_free(&interner->entries);
	free(interner->slots);
	*interner = (struct interner){ 0 };
}
