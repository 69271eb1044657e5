/* The seam between the capture and the language runtimes, whose frames join the native ones. */
#pragma once

#include "user/capture/process.h"
#include "user/capture/runtime.h"
#include "user/capture/runtime_loader.h"

/* All zeroes is ready for use. */
struct runtimes {
	struct splice splice;
	enum runtime_kind walked; /* In the kernel, for the sample in hand. */
	byte_vec outside_records;
	void *states[RUNTIME_KIND_COUNT];
};

void runtimes_deinit(struct runtimes *runtimes);

void runtimes_recognise(struct binary *binary);
/* A guess from a command's first word, so that its first samples need not wait for the walkers. */
bool runtimes_are_likely_in(const char *command);
/* Gives the kernel the walkers, if the process has a runtime. False if it needs no settings. */
bool runtimes_publish(const struct tracked_process *process, struct runtime_loader *loader);

/* For each sample: begin, add its RUNTIME records, and splice if it has any or a runtime's frame.
 */
void runtimes_begin_sample(struct runtimes *runtimes);
void runtimes_add_record(struct runtimes *runtimes, const struct runtime_record *record);
/* In place of records, for a thread that is not running. */
void runtimes_walk_outside(struct runtimes *runtimes, const struct tracked_process *process,
			   const struct runtime_task *task, size_t max_depth);
/*
 * Replaces `frames` from `first_user` on, and puts the sample's text behind them. `seen` is the
 * runtime of some frame's binary, or NULL.
 */
void runtimes_splice(struct runtimes *runtimes, const struct runtime *seen, raw_frame_vec *frames,
		     size_t first_user, size_t max_depth);
