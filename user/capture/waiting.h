/* The threads that are still waiting when an off-CPU recording ends. */
#pragma once

#include "user/capture/event.h"
#include "user/capture/sampler.h"

struct waiting_sample {
	struct waiting_thread thread;
	byte_vec stack; /* As STACK records. */
};

typedef VEC(struct waiting_sample) waiting_list;

/* No wait begins to count after this. */
int waiting_collect(const struct sampler *sampler, waiting_list *list);
/* Hands each over as a sample, and empties the list. */
void waiting_hand_over(waiting_list *list, event_handler *handle, void *context);
