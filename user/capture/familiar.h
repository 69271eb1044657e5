/*
 * A new process wakes the reader, so that its files are opened while it is there. On a build that
 * is most of the profiler's time. It is spared for runs that are like earlier ones, if those could
 * as well have been dealt with after their exit.
 */
#pragma once

#include "user/capture/opener.h"

struct familiar {
	volatile struct familiar_runs *published;
	struct intmap last_files; /* By likeness: a hash of the files of the last such run. */
};

void familiar_deinit(struct familiar *familiar);

/* For a sample that came without a table. `is_plain` if all its code is in native files. */
void familiar_learn(struct familiar *familiar, const struct opener *opener,
		    struct tracked_process *process, uint64_t likeness, bool is_plain);
