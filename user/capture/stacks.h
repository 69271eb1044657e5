/* From a sample's records to its whole stack, each frame placed in its file. */
#pragma once

#include "user/capture/familiar.h"
#include "user/capture/origins.h"
#include "user/capture/runtimes.h"
#include "user/unwind/finish.h"

struct stacks {
	const struct opener *opener;
	struct cgroups *cgroups;
	size_t max_depth;
	struct runtimes runtimes;
	struct familiar familiar;

	/* Kept between samples for their memory. */
	address_vec addresses;
	struct stack copy;
	raw_frame_vec frames;
};

void stacks_deinit(struct stacks *stacks);

/* The frames are left in `stacks->frames`. False if the sample is not the target's after all. */
bool stacks_complete(struct stacks *stacks, const struct event *event, struct raw_sample *sample);
