/*
 * After the native walk, the walk of a language runtime's own stack. Its findings go out as
 * RUNTIME records, and user space splices them into the native frames.
 */
#pragma once

#include "bpf/runtime_haskell.h"
#include "bpf/runtime_python.h"

/* Returns the status of the runtime's stack, or WALK_GOES_ON if it has nothing to send. */
RUNTIME_INLINE enum walk_status walk_by_kind(struct runtime_walk *runtime)
{
	switch (runtime->settings.kind) {
	case RUNTIME_HASKELL:
		return walk_haskell(runtime);
	case RUNTIME_PYTHON:
		return walk_python(runtime);
	default:
		return WALK_GOES_ON;
	}
}

/* The caller has filled in `task`, `settings` and `salt`. */
RUNTIME_INLINE void walk_runtime_stack(struct runtime_walk *runtime, __u32 max_depth)
{
	runtime->serial +=
		MIXING_CONSTANT; /* Unlike anything that another runtime left in `state`. */
	runtime->task.needs_all_registers = false;
	runtime->depth_left = max_depth;
	runtime->count = 0;
	runtime->record.kind = runtime->settings.kind;
	runtime->record.status = WALK_GOES_ON;
	runtime->record.status = walk_by_kind(runtime);
	if (runtime->record.status != WALK_GOES_ON)
		send_frames(runtime);
}
