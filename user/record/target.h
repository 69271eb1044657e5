/* What the user asked to profile, checked and held for the length of the recording. */
#pragma once

#include "user/base/buffer.h"
#include "user/capture/capture.h"
#include "user/record/launch.h"

/* Exactly one kind of target is set. */
struct target_request {
	const uint32_t *pids;
	size_t pid_count;
	bool all;
	const char *cgroup;
	char *const *command;
	bool keeps_stdout; /* The recording goes there, so the command's output must not. */
};

struct target {
	enum target_kind kind;
	VEC(uint32_t) pids;
	VEC(int) exit_fds; /* One for each process that is still running; readable when it exits. */
	int cgroup_fd;
	bool has_earlier_children;
	struct launch launch;

	VEC(const char *) arguments; /* The command line that describes it, ended by NULL. */
	byte_vec command_line;
};

/* A command is forked, but not let go. On failure, too, the target must be closed. */
int target_open(struct target *target, const struct target_request *request);
void target_close(struct target *target);

/* Waits up to that long. True once each process that was named has exited. */
bool target_has_exited(struct target *target, int timeout_ms);
