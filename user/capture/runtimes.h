/* The seam between the capture and the language runtimes, whose frames join the native ones. */
#pragma once

#include "user/capture/process.h"
#include "user/capture/runtime.h"

/* All zeroes is ready for use. */
struct runtimes {
	struct splice splice;
	enum runtime_kind walked; /* In the kernel, for the sample in hand. */
	void *states[RUNTIME_KIND_COUNT];
};

void runtimes_deinit(struct runtimes *runtimes);

void runtimes_recognise(struct binary *binary);
/* Gives the kernel the settings of the process's runtime. False if there are none. */
bool runtimes_publish(const struct tracked_process *process, int settings_map);

/* For each sample: begin, add its RUNTIME records, and splice if it has any or a runtime's frame.
 */
void runtimes_begin_sample(struct runtimes *runtimes);
void runtimes_add_record(struct runtimes *runtimes, const struct runtime_record *record,
			 size_t size);
/*
 * Replaces `frames` from `first_user` on, and puts the sample's text behind them. `seen` is the
 * runtime of some frame's binary, or NULL.
 */
void runtimes_splice(struct runtimes *runtimes, const struct runtime *seen, raw_frame_vec *frames,
		     size_t first_user, size_t max_depth);
