/* One reading, from /proc, of the program that a process runs. */
#pragma once

#include "user/capture/mappings.h"

struct program_view {
	uint64_t identity;     /* process_identity(), or 0 if it could not be read. */
	struct task_stat stat; /* With the main thread's name, or none. */
	char *executable;
	mapping_list mappings;
};

/* `tid` is a thread of the process. If it is gone and `tries_others`, any other one serves. */
struct program_view program_view_read(uint32_t pid, uint32_t tid, bool tries_others);
void program_view_free(struct program_view *view);
