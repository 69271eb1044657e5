/* Events that have been copied out of their rings, and wait to be handled in time order. */
#pragma once

#include "user/base/buffer.h"
#include "user/capture/event.h"

enum letter_source {
	FROM_SAMPLER,
	FROM_REUSE,
	FROM_SIDE_BAND,
	FROM_BLINDNESS, /* Its bytes are the time at which that ended. */
};

struct letter {
	uint64_t time_ns;
	uint64_t number; /* Orders those of one time. */
	uint32_t size;
	uint32_t pid;
	uint32_t cpu;
	enum letter_source source;
	size_t offset;
};

/* All zeroes is an empty one. */
struct mailbag {
	VEC(struct letter) letters;
	byte_vec bytes;
	size_t next;
};

void mailbag_free(struct mailbag *bag);
void mailbag_post(struct mailbag *bag, struct letter letter, const void *bytes);
/* Empties `from`. */
void mailbag_take_all(struct mailbag *bag, struct mailbag *from);

/* Hands over and removes the events up to that time. */
void mailbag_deliver(struct mailbag *bag, uint64_t until_ns, event_handler *handle, void *context);
/* Shows the forks, execs and mappings of one process that are yet to be delivered. */
void mailbag_peek(const struct mailbag *bag, uint32_t pid, event_handler *handle, void *context);
