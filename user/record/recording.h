/* One recording, from the checks before it to the end of its sink. */
#pragma once

#include "user/model/sink.h"
#include "user/record/findings.h"
#include "user/record/signals.h"
#include "user/record/target.h"

enum {
	DEFAULT_FREQUENCY = 99,
	DEFAULT_COMMAND_FREQUENCY = 999, /* And off-CPU. */
	DEFAULT_MAX_DEPTH = 4096,
	DEEPEST_STACK = 65536,
	DEFAULT_MAX_MEMORY = 256 << 20,
	SMALLEST_MAX_MEMORY = 32 << 20,
};

struct recording_options {
	struct target_request target;
	uint32_t frequency; /* These three are 0 for their defaults. */
	uint32_t max_depth;
	uint64_t max_memory;
	uint64_t duration_ns; /* 0 is until a signal or the target's exit. */
	bool off_cpu;
	bool no_kernel;
	bool interpreter_frames;
	const char *const *debug_dirs;
	bool shows_progress;
	/* How long samples may wait to be named. Larger batches cost far less for each sample. */
	uint64_t slack_ns;
};

struct recording {
	struct recording_options options;
	struct target target;
	struct findings findings;
	uint64_t length_ns;
	int command_status; /* Of a command that has exited; otherwise 0. */
	bool has_run;
	struct signals signals;
	pthread_mutex_t sampler_lock;
	const struct sampler *sampler; /* While it runs. */
};

/*
 * Checks the machine and the target, and blocks the signals that end a recording. Call it before
 * any thread is started. On failure, too, the recording must be closed.
 */
int recording_open(struct recording *recording, const struct recording_options *options);
void recording_close(struct recording *recording);

/* Takes the sink from its beginning to its end. Another thread uses it and the catalog meanwhile.
 */
int recording_run(struct recording *recording, struct catalog *catalog, struct sink *sink);

/* Any thread may call this. No samples are taken during a pause, and none count as lost. */
void recording_set_paused(struct recording *recording, bool is_paused);
