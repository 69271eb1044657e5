/*
 * ghc-stack-profiler has written two layouts, with stacks in opposite orders, and nothing on the
 * wire names them. Some messages prove which it is. Without proof there are only hints, and since
 * a wrong guess would silently turn every stack over, two must agree and none may object.
 */
#pragma once

#include "user/base/intmap.h"
#include "user/eventlog/framing.h"

/* The values are bits, so that the votes of a hint can be gathered in one. */
enum dialect {
	DIALECT_UNKNOWN = 0,
	DIALECT_A = 1, /* Releases 0.1 and 0.2: leaf first. */
	DIALECT_B = 2, /* Later releases, and us: root first. */
};

enum {
	LOCATION_SIZE_A = 34,
	LOCATION_SIZE_B = 26,
};

/* All zeroes is no evidence. */
struct dialect_evidence {
	enum dialect proven;
	bool order_matters; /* Some stack has two frames. */
	uint64_t chunks;
	unsigned int id_votes;
	unsigned int chunk_votes;
	uint64_t next_new_string;
	size_t first_chunk_size; /* Of the stack under way. */
	struct intmap ends[2];	 /* Entries that come first, and last, on the wire. */
	struct intmap stop_frames;
};

void dialect_observe_message(struct dialect_evidence *evidence, const struct event *event);
/* An IPE id that names the bottom of a Haskell thread's stack. */
void dialect_observe_stop_frame(struct dialect_evidence *evidence, uint64_t id);
void dialect_evidence_free(struct dialect_evidence *evidence);

/* Proof outranks what the user `asked`, and that outranks hints. May be DIALECT_UNKNOWN. */
enum dialect dialect_decide(const struct dialect_evidence *evidence, enum dialect asked);
