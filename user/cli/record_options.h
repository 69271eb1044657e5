/* The options of each command that samples a live target. */
#pragma once

#include "user/cli/options.h"
#include "user/cli/values.h"
#include "user/record/recording.h"

struct record_request {
	struct recording_options options;
	pid_list pids;
	VEC(const char *) debug_dirs;
};

extern const struct option_spec target_options[];   /* struct record_request */
extern const struct option_spec sampling_options[]; /* struct record_request */
extern const struct option_spec symbol_options[];   /* struct record_request */

void record_request_deinit(struct record_request *request);

/*
 * Fills in `options` once they are parsed. `command` is what followed "--", or NULL. Returns how
 * many kinds of target were given.
 */
int record_request_complete(struct record_request *request, char *const *command);

#define TARGET_HELP "-p PID, -a, --cgroup PATH or -- COMMAND"
