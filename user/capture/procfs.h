/* What /proc says about a task. `tid` may be any thread of a process. */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"
#include "user/base/buffer.h"

/* An executable mapping as the kernel reports it, in /proc or in a perf record. */
struct mapping_report {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
	uint64_t generation; /* Of the inode; UNKNOWN_GENERATION from /proc. */
	const char *path;
};

#define UNKNOWN_GENERATION UINT64_MAX

struct task_stat {
	char name[COMM_SIZE];
	uint64_t start_ticks; /* Since boot. */
	uint64_t start_code;
	uint64_t end_code;
	uint64_t start_stack;
};

struct task_status {
	uint32_t pid;
	uint32_t innermost_pid; /* In the task's own PID namespace. */
	uint32_t uid;
};

struct task_path {
	char text[96];
};

struct task_path task_path(uint32_t tid, const char *entry);

/* The whole file as a string in `storage`, or NULL with errno set. */
char *read_small_file(const char *path, byte_vec *storage);

/* Each is false, with errno set, if the task is gone or closed to us. */
bool procfs_stat(uint32_t tid, struct task_stat *stat);
bool procfs_status(uint32_t tid, struct task_status *status);
bool procfs_mappings(uint32_t tid, void (*visit)(void *context, const struct mapping_report *),
		     void *context);
/* Whether it is not runnable, and has been switched out just that many times. */
bool procfs_is_still_asleep(uint32_t tid, uint64_t switches);
/* To be freed; NULL if unknown. */
char *procfs_executable(uint32_t tid);

/* A thread of the process that still has its memory: the main one may have exited. 0 if none. */
uint32_t procfs_live_thread(uint32_t pid);

/* The length of `path` without the kernel's " (deleted)". */
size_t path_length_undeleted(const char *path);
