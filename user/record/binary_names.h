/* Frames for addresses in binaries. In steady state a frame costs one hash look-up. */
#pragma once

#include "symbolize/symbolize.h"
#include "user/record/naming.h"

struct binary_namer {
	struct naming *naming;
	struct symbolizer *symbolizer;
	VEC(struct binary *) named;
};

void binary_namer_init(struct binary_namer *namer, struct naming *naming,
		       const struct symbolizer_options *options);
void binary_namer_deinit(struct binary_namer *namer);

/* Appends one frame, and one more for each inlined call. */
void binary_namer_add(struct binary_namer *namer, const struct raw_frame *raw, frame_list *frames);

void binary_namer_drop(struct binary_namer *namer, struct binary *binary);
/* Drops the least recently used names until the rest fit, and at least `excess` bytes of them. */
void binary_namer_trim(struct binary_namer *namer, size_t budget, size_t excess);
