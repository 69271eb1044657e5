/* Frames for addresses in binaries. In steady state a frame costs one hash look-up. */
#pragma once

#include "symbolize/symbolize.h"
#include "user/record/memory_limit.h"
#include "user/record/origin_names.h"

struct binary_namer {
	struct naming *naming;
	struct origin_namer *origins; /* Their perf maps come out of the same budget. */
	struct symbolizer *symbolizer;
	const struct memory_limit *limit;
	size_t budget;
	size_t growth;	     /* Since memory was last checked. */
	size_t largest_step; /* The most that one address has added. */
	bool has_run_short;
	VEC(struct binary *) named;
};

void binary_namer_init(struct binary_namer *namer, struct naming *naming,
		       struct origin_namer *origins, const struct symbolizer_options *options,
		       const struct memory_limit *limit);
void binary_namer_deinit(struct binary_namer *namer);

/* Appends one frame, and one more for each inlined call. */
void binary_namer_add(struct binary_namer *namer, const struct raw_frame *raw, frame_list *frames);

void binary_namer_drop(struct binary_namer *namer, struct binary *binary);
/*
 * Names are what can be given up at any time, so they make room for everything else. This drops
 * the least recently used until the rest fit their share, and the process its limit.
 */
void binary_namer_trim(struct binary_namer *namer);
