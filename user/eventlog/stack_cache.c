#include "user/eventlog/stack_cache.h"

#include <stdatomic.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* One look-up gives all that is needed, since each further one would miss the CPU's cache. */
union slot {
	uint64_t value;
	struct {
		uint64_t number : 18, start : 23, depth : 23;
	};
};

_Static_assert(STACK_ID_SPAN == 1 << 18, "a slot must hold a stack's number");

enum {
	MAX_FRAMES = 5 << 20,
	/* Rest for this many times as long as it took to fill the cache in vain. */
	REST_FACTOR = 15,
};

void stack_cache_free(struct stack_cache *cache)
{
	intmap_free(&cache->index);
	vec_free(&cache->frames);
	cache->count = cache->hits = 0;
}

/* XXH3 is slow to start on longer input, so it is given pieces that take its short path. */
static uint64_t hash_entries(const uint8_t *entries, size_t size)
{
	uint64_t hash = 0;

	for (size_t at = 0; at < size; at += XXH3_MIDSIZE_MAX)
		hash = XXH3_64bits_withSeed(entries + at, MIN(size - at, XXH3_MIDSIZE_MAX), hash);
	return hash;
}

bool stack_cache_find(struct stack_cache *cache, const uint8_t *entries, size_t size,
		      uint32_t generation, struct sample *sample)
{
	if (cache->rest)
		return false;
	if (cache->generation != generation)
		stack_cache_free(cache);
	cache->generation = generation;

	cache->last_hash = hash_entries(entries, size);

	union slot slot = { intmap_get(&cache->index, cache->last_hash) };

	if (!slot.value)
		return false;
	cache->hits++;
	sample->stack_id = cache->first_id + slot.number;
	sample->frames = cache->frames.items + slot.start;
	sample->depth = slot.depth;
	return true;
}

void stack_cache_add(struct stack_cache *cache, struct sample *sample)
{
	/* Several readers may feed one sink, and their ids must differ. */
	static atomic_uint_fast64_t next_id = STACK_ID_SPAN;

	if (cache->rest || !sample->depth) {
		cache->rest -= cache->rest > 0;
		return;
	}
	if (cache->count == STACK_ID_SPAN || cache->frames.count > MAX_FRAMES) {
		if (cache->hits < cache->count / 2)
			cache->rest = REST_FACTOR * cache->count;
		stack_cache_free(cache);
		return;
	}
	if (!cache->count)
		cache->first_id = atomic_fetch_add(&next_id, STACK_ID_SPAN);

	union slot slot = { .number = cache->count,
			    .start = cache->frames.count,
			    .depth = sample->depth };

	intmap_put(&cache->index, cache->last_hash, slot.value);
	vec_append(&cache->frames, sample->frames, sample->depth);
	sample->stack_id = cache->first_id + cache->count++;
}
