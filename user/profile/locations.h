/*
 * pprof and OTLP make one location of a physical frame and the frames that were inlined into it.
 * This numbers those densely, in the order in which they are met. All zeroes is empty.
 */
#pragma once

#include <stdbool.h>

#include "user/base/idmap.h"
#include "user/model/catalog.h"

struct locations {
	struct interner chains;
	idmap lone_frames; /* A short cut for frames with nothing inlined: the number plus one. */
};

struct location_match {
	uint32_t number;
	uint32_t depth; /* How many frames it takes. The last is the physical one. */
	bool is_new;
};

void locations_free(struct locations *locations);
struct location_match locations_match_chain(struct locations *locations,
					    const struct catalog *catalog, const frame_id *frames,
					    uint32_t depth);

/* The location with which `depth` frames, leaf first, begin. */
static inline struct location_match locations_match(struct locations *locations,
						    const struct catalog *catalog,
						    const frame_id *frames, uint32_t depth)
{
	uint32_t lone = *idmap_at(&locations->lone_frames, *frames);

	return lone ? (struct location_match){ lone - 1, .depth = 1 }
		    : locations_match_chain(locations, catalog, frames, depth);
}
