/* The threads that are in the middle of a wait, such as those of a hung process. */
#pragma once

#include "user/capture/event.h"
#include "user/capture/sampler.h"

struct waiting_sample {
	struct waiting_thread thread;
	byte_vec stack; /* As STACK records. */
};

typedef VEC(struct waiting_sample) waiting_list;

int waiting_collect(const struct sampler *sampler, enum listing_kind kind, waiting_list *list);
/* Hands each over as a sample, and empties the list. */
void waiting_hand_over(waiting_list *list, event_handler *handle, void *context);
