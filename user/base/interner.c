#include "user/base/interner.h"

#include <sys/param.h>

enum {
	SMALLEST_BLOCK = 256,
	LARGEST_BLOCK = 1 << 20,
	CACHE_LINE = 64,
	LONGEST_PREFETCH = 8 * CACHE_LINE,
};

static struct interner_slot *probe(const struct interner *interner, const void *bytes, size_t size,
				   uint32_t hash)
{
	size_t mask = interner->slot_count - 1;

	for (size_t index = hash & mask;; index = (index + 1) & mask) {
		struct interner_slot *slot = &interner->slots[index];

		if (!slot->id)
			return slot;
		if (slot->hash == hash && interner_size(interner, slot->id - 1) == size &&
		    (!size || !memcmp(interner_bytes(interner, slot->id - 1), bytes, size)))
			return slot;
	}
}

static void grow_slots(struct interner *interner)
{
	size_t count = MAX(interner->slot_count * 2, 16);
	struct interner_slot *slots = xcalloc(count, sizeof(*slots));

	for (size_t i = 0; i < interner->slot_count; i++) {
		struct interner_slot slot = interner->slots[i];
		size_t index = slot.hash & (count - 1);

		if (!slot.id)
			continue;
		while (slots[index].id)
			index = (index + 1) & (count - 1);
		slots[index] = slot;
	}
	free(interner->slots);
	interner->slots = slots;
	interner->slot_count = count;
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

static inline uint32_t add(struct interner *interner, const void *bytes, size_t size, uint32_t hash)
{
	if (interner->entries.count * 3 >= interner->slot_count * 2)
		grow_slots(interner);

	struct interner_slot *slot = probe(interner, bytes, size, hash);

	if (!slot->id) {
		vec_push(&interner->entries,
			 (struct interned){ store(interner, bytes, size), size });
		*slot = (struct interner_slot){ hash, interner_count(interner) };
	}
	return slot->id - 1;
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
	return add(interner, bytes, size, (uint32_t)keyed_hash_bytes(bytes, size));
}

/* The first entry with that hash, or NULL. */
static const struct interned *guess(const struct interner *interner, uint32_t hash)
{
	size_t mask = interner->slot_count - 1;

	for (size_t index = hash & mask; interner->slots[index].id; index = (index + 1) & mask)
		if (interner->slots[index].hash == hash)
			return &interner->entries.items[interner->slots[index].id - 1];
	return NULL;
}

/* A look-up waits for a slot, an entry and the bytes in turn. Each loop asks for one of those. */
void interner_add_batch(struct interner *interner, const struct interned *strings, size_t count,
			uint32_t *ids)
{
	uint32_t hashes[INTERNER_BATCH];
	const struct interned *guesses[INTERNER_BATCH];

	if (!interner->slot_count)
		grow_slots(interner);
	for (size_t i = 0; i < count; i++) {
		hashes[i] = (uint32_t)keyed_hash_bytes(strings[i].bytes, strings[i].size);
		__builtin_prefetch(&interner->slots[hashes[i] & (interner->slot_count - 1)]);
	}
	for (size_t i = 0; i < count; i++) {
		guesses[i] = guess(interner, hashes[i]);
		__builtin_prefetch(guesses[i]);
	}
	for (size_t i = 0; i < count; i++) {
		size_t size = guesses[i] ? MIN(guesses[i]->size, LONGEST_PREFETCH) : 0;

		for (size_t at = 0; size && at < size + CACHE_LINE; at += CACHE_LINE)
			__builtin_prefetch((const char *)guesses[i]->bytes + MIN(at, size));
	}
	for (size_t i = 0; i < count; i++)
		ids[i] = add(interner, strings[i].bytes, strings[i].size, hashes[i]);
}

uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size)
{
	uint32_t hash = (uint32_t)keyed_hash_bytes(bytes, size);

	return interner->slot_count ? probe(interner, bytes, size, hash)->id - 1 : INTERNER_ABSENT;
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
