/* Opens a process's files when a sample first needs them. */
#pragma once

#include "user/capture/processes.h"

struct opener {
	struct processes *processes;
	struct binaries *binaries;
	struct root *own_root;
};

/* Leaves the file opened or known to be generated code. `tid` is a thread of the process. */
void opener_open(const struct opener *opener, struct tracked_process *process, uint32_t tid,
		 struct mapped_file *file);

/* The process's root directory, else its nearest ancestor's that can be had, else our own. */
struct root *opener_root(const struct opener *opener, struct tracked_process *process,
			 uint32_t tid);
