/* What every source of frame names works with. It all belongs to the naming thread. */
#pragma once

#include "user/model/catalog.h"
#include "user/record/findings.h"

typedef VEC(frame_id) frame_list;

struct naming {
	struct catalog *catalog;
	struct findings *findings;
	bool shows_interpreter;
	uint64_t batch; /* Counts up. Whatever may have changed outside is checked once in each. */
	const byte_vec *messages; /* All of this batch. */
	uint64_t generation; /* Counts resets of the catalog, each of which voids all cached ids. */
};
