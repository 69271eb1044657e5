/*
 * After the native walk, the walk of a language runtime's own stack. Its findings go out as
 * RUNTIME records, and user space splices them into the native frames.
 */
#pragma once

#include "bpf/runtime_haskell.h"
#include "bpf/runtime_python.h"

/*
 * By program_identity(), which covers a forked child from its first sample. A runtime that is part
 * of the executable is also here by executable_identity(), with its bias counted from the end of
 * the code, which does the same for the next run of it.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, struct runtime_settings);
} runtime_settings SEC(".maps");

__noinline int find_runtime_settings(struct runtime_walk *runtime, __u64 start_code, __u64 end_code)
{
	if (!runtime)
		return false;

	__u64 program = runtime->program;
	__u64 executable = executable_identity(start_code, end_code);
	const struct runtime_settings *own = bpf_map_lookup_elem(&runtime_settings, &program);
	const struct runtime_settings *found =
		own ?: bpf_map_lookup_elem(&runtime_settings, &executable);

	if (!found)
		return false;
	runtime->settings = *found;
	if (!own)
		runtime->settings.bias += end_code;
	return true;
}

/* Returns the status of the runtime's stack, or WALK_GOES_ON if it has nothing to send. */
static __always_inline enum walk_status walk_by_kind(struct walk *walk,
						     struct runtime_walk *runtime)
{
	switch (runtime->record.kind) {
	case RUNTIME_HASKELL:
		return walk_haskell(walk, runtime);
	case RUNTIME_PYTHON:
		return walk_python(walk, runtime);
	default:
		return WALK_GOES_ON;
	}
}

static __always_inline void walk_runtime(struct walk *walk, struct task_struct *task,
					 const __u64 *saved, __u64 identity)
{
	bool is_in_runtime_code = walk->record.status == WALK_IN_RUNTIME;

	/* A process without a layout is handed over, and may yet turn out to have a runtime. */
	if (!is_in_runtime_code && !is_handed_over(walk) && !walk->layout.has_runtime_settings)
		return;

	__u32 zero = 0;
	struct runtime_walk *runtime = bpf_map_lookup_elem(&runtime_walks, &zero);

	if (!runtime)
		return;
	runtime->program = program_identity(identity, walk->record.pid);
	/* Haskell's needs no settings: the registers show whether it is running. */
	if (is_in_runtime_code ||
	    !find_runtime_settings(runtime, task->mm->start_code, task->mm->end_code))
		runtime->settings.kind = RUNTIME_HASKELL;
	bpf_probe_read_kernel(runtime->saved, sizeof(runtime->saved), saved);
	runtime->thread_pointer = thread_pointer(task);
	runtime->depth_left = settings.max_depth;
	runtime->count = 0;
	runtime->record.kind = runtime->settings.kind;
	runtime->record.status = WALK_GOES_ON;
	runtime->record.status = walk_by_kind(walk, runtime);
	if (runtime->record.status != WALK_GOES_ON)
		send_frames(walk, runtime);
}
