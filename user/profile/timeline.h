/*
 * When the weight of each entry of a profile was seen, in a bounded number of equal slots of time.
 * Slots double in length as the recording grows. All zeroes is the empty timeline.
 */
#pragma once

#include "user/base/idmap.h"

#define TIMELINE_SLOTS 160

struct timeline_cell {
	uint32_t slot;
	uint32_t entry;
	uint64_t weight;
};

struct timeline {
	unsigned int doublings;
	VEC(struct timeline_cell) cells; /* In order of slot. */
	idmap latest_cells;		 /* For each entry, plus one. */
};

/* `elapsed_ns` never decreases. */
void timeline_add(struct timeline *timeline, uint64_t elapsed_ns, uint32_t entry, uint64_t weight);
void timeline_free(struct timeline *timeline);

uint64_t timeline_slot_ns(const struct timeline *timeline);
