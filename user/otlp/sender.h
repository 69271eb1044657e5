/* A bounded queue of requests, and the thread that delivers them in order, with retries. */
#pragma once

#include "user/otlp/endpoint.h"

struct otlp_sender_options {
	const struct otlp_endpoint *endpoint; /* It must outlive the sender. */
	size_t queue_size;
	/*
	 * A live source is never made to wait: a full queue drops its oldest request. Any other
	 * waits for room, and nothing is dropped unless the whole export is given up.
	 */
	bool is_live;
	/* How long a live source waits at its end, and how long any other bears no progress. */
	uint64_t patience_ns;
	bool (*should_stop)(void); /* Ends the waiting of a source that is not live. */
};

struct otlp_contents {
	uint64_t samples;
	uint64_t profiles;
};

/* Every sample that was added is in exactly one of the first four. */
struct otlp_totals {
	uint64_t accepted;
	uint64_t partly_rejected; /* In requests of which the backend kept only some profiles. */
	uint64_t rejected;
	uint64_t dropped;
	uint64_t rejected_profiles;
	bool was_cut_short; /* Some were still queued at the end. */
};

struct otlp_sender *otlp_sender_create(const struct otlp_sender_options *options);
void otlp_sender_destroy(struct otlp_sender *sender);

/* Fails only if the source is not live and the export has been given up. */
int otlp_sender_add(struct otlp_sender *sender, const byte_vec *message,
		    struct otlp_contents contents);

/*
 * Delivers what it can within its patience, and stops. It fails unless every sample was accepted,
 * with a message that has the totals and the latest cause.
 */
int otlp_sender_finish(struct otlp_sender *sender, struct otlp_totals *ret);
