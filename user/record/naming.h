/* What every source of frame names works with. It all belongs to the naming thread. */
#pragma once

#include "user/base/intmap.h"
#include "user/model/catalog.h"
#include "user/record/findings.h"

typedef VEC(frame_id) frame_list;
typedef VEC(uint64_t) address_list;

struct naming {
	struct catalog *catalog;
	struct findings *findings;
	bool shows_interpreter;
	uint64_t batch; /* Counts up. Whatever may have changed outside is checked once in each. */
	const byte_vec *messages; /* All of this batch. */
	uint64_t generation; /* Counts resets of the catalog, each of which voids all cached ids. */
};

/*
 * Where the batch has frames of this kind in a binary or, for generated code, in an origin, other
 * than at the keys of `known`. In ascending order, each once; for the caller to free.
 */
address_list naming_new_addresses(const struct naming *naming, enum raw_frame_kind kind,
				  const void *owner, const struct intmap *known);
