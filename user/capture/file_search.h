/*
 * Finds the very file that a process mapped. By the time it is looked for, the process may be
 * gone and the path may lead to another file, so whatever is found is checked.
 */
#pragma once

#include "user/capture/mappings.h"

struct file_search {
	const struct mapped_file *file;
	uint32_t tid;
	const struct root *root; /* The process's or an ancestor's; NULL if unknown. */
	const struct root *own_root;
	/* Whether the process still has the mapping, as far as any event says. */
	bool (*is_still_mapped)(const struct file_search *search);
	void *context;
};

/* A descriptor for reading, or -1. */
int file_search_run(const struct file_search *search);
