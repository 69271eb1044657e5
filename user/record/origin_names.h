/* The names that belong to one process: its own, and those of the code that it generates. */
#pragma once

#include "user/record/naming.h"

struct origin_namer {
	struct naming *naming;
	size_t budget; /* No index grows past it. */
	size_t memory; /* Of the indexes of all perf maps, and the addresses named from them. */
	VEC(struct origin_names *) with_maps;
};

void origin_namer_deinit(struct origin_namer *namer);

process_id origin_process(struct origin_namer *namer, struct origin *origin);
frame_id origin_generated_frame(struct origin_namer *namer, struct origin *origin,
				uint64_t address);
/* Frees the origin too. */
void origin_retire(struct origin_namer *namer, struct origin *origin);

/* Between batches: frees about `wanted` bytes, and returns how many are still wanted. */
size_t origin_namer_give_up(struct origin_namer *namer, size_t wanted);
