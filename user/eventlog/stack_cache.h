/*
 * Programs run the same stacks over and over. This remembers what the entries of a message decoded
 * to, by a 64-bit hash of their bytes, and gives each stack the id that lets sinks skip its frames
 * too. Its size is bounded, and it stands aside while stacks do not repeat. All zeroes is empty.
 */
#pragma once

#include "user/base/intmap.h"
#include "user/model/sink.h"

struct stack_cache {
	struct intmap index;
	VEC(frame_id) frames;
	uint64_t count;
	uint64_t first_id;
	uint32_t generation;
	uint64_t hits;
	uint64_t rest; /* Stacks to let pass before trying again. */
	uint64_t last_hash;
};

/*
 * Sets the frames and the stack id of `sample` if `entries` are known. A
 * change of `generation` says that entries now mean something else.
 */
bool stack_cache_find(struct stack_cache *cache, const uint8_t *entries, size_t size,
		      uint32_t generation, struct sample *sample);
/* Remembers the frames of `sample` for the entries that were just not found, and sets its id. */
void stack_cache_add(struct stack_cache *cache, struct sample *sample);
void stack_cache_free(struct stack_cache *cache);
