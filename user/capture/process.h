/* What is known of one process, as of the event that is being handled. */
#pragma once

#include "user/capture/mappings.h"

struct tracked_process {
	uint32_t pid;
	uint32_t parent_pid;
	char name[COMM_SIZE];
	char *executable;
	struct root *root; /* Its own if `has_own_root`, else an ancestor's or NULL. */
	bool has_own_root;
	bool is_target;	    /* Nothing of any other process is ever opened. */
	bool awaits_exec;   /* It is our own child, and still runs our code. */
	uint64_t began_ns;  /* Unix time of its fork or its last exec, if that was seen. */
	uint64_t exited_ns; /* When its main thread did, or 0. */
	bool is_gone;

	mapping_list mappings;
	uint64_t complete_since_ns; /* No mapping made before then is missing; 0 if any may be. */
	bool was_read_from_proc;
	uint64_t likeness; /* As of the last sample that lacked a table. */
	uint64_t identity; /* process_identity(), or 0 until a sample or /proc gives it. */

	/*
	 * A new epoch starts whenever an address may come to have another rule. A sample that was
	 * unwound in an earlier one is checked.
	 */
	uint32_t epoch;
	struct extent layout;
	uint64_t published_ns;
	bool layout_is_current;
	bool is_to_be_published;
	bool has_runtime_settings;

	struct origin *origin; /* NULL until a sample needs it. */
	char *cgroup;
	uint64_t cgroup_id;
};

static inline bool is_of_program(const struct tracked_process *process,
				 const struct mapping *mapping)
{
	return mapping && process->executable && !strcmp(mapping->file->path, process->executable);
}
