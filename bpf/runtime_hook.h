/* Where the sampler calls the walkers of language runtimes, which are loaded only when needed. */
#pragma once

#include "bpf/walk.h"

/* Empty, or the program in runtimes.bpf.c. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} runtime_walker SEC(".maps");

/*
 * If the walkers are needed and are there, this does not return: they send the sample. A caller
 * that must get control back gives no `context`, and a runtime's frames are then marked as cut.
 */
static __always_inline void pass_to_runtime(void *context, struct walk *walk,
					    struct task_struct *task, __u64 identity)
{
	struct runtime_task *told = &walk->runtime_task;

	/* A process without a layout is handed over, and may yet turn out to have a runtime. */
	if (!context || (walk->record.status != WALK_IN_RUNTIME && !is_handed_over(walk) &&
			 !walk->layout.has_runtime_settings))
		return;
	bpf_probe_read_kernel(told->saved, sizeof(told->saved), (void *)bpf_task_pt_regs(task));
	told->thread_pointer = thread_pointer(task);
	told->program = program_identity(identity, walk->record.pid);
	told->start_code = task->mm->start_code;
	told->end_code = task->mm->end_code;
	bpf_tail_call(context, &runtime_walker, 0);
}
