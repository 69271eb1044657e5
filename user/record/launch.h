/* A command that is forked first and let go once sampling has started. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct launch {
	const char *name;
	pid_t pid; /* 0 once it has been waited for. */
	int socket;
};

/* Call it before any thread is started or any signal is blocked. With `keeps_stdout`, the command
 * writes to our stderr instead. */
int launch_prepare(struct launch *launch, char *const *command, bool keeps_stdout);
/* Returns 0 once the command runs. If it cannot, says why and returns 126 or 127 like a shell. */
int launch_release(struct launch *launch);
/* Its exit status as a shell gives it, or -1 if it is still running. */
int launch_status(struct launch *launch);
/* A command that was never let go exits without running. */
void launch_deinit(struct launch *launch);
