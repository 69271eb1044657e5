/* One sample of the current task, from its first field to its place in the ring. */
#pragma once

#include "bpf/familiar.h"
#include "bpf/other_stack.h"
#include "bpf/runtime_hook.h"
#include "bpf/sample_end.h"
#include "bpf/targets.h"

/* `kernel_bytes` is what the helper that fetched the kernel's frames returned. */
static __always_inline void describe_task(struct sample_record *record, struct task_struct *task,
					  __u32 pid, long kernel_bytes)
{
	record->kernel_depth = kernel_bytes > 0 ? (__u64)kernel_bytes / 8 : 0;
	record->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
	record->pid = pid;
	record->tid = task->pid == task->tgid ? pid : visible_tid(task);
	record->epoch = 0;
	__builtin_memcpy(record->comm, __builtin_assume_aligned(task->comm, 8), COMM_SIZE);
}

/* The kernel's frames are in walk->words already. */
static __always_inline void begin_sample(struct walk *walk, struct task_struct *task, __u32 pid,
					 long kernel_bytes)
{
	describe_task(&walk->record, task, pid, kernel_bytes);
	walk->record.header.serial++;
	walk->count = walk->record.kernel_depth;
	walk->cpu = bpf_get_smp_processor_id();
	walk->lost = walk->is_urgent = false;
}

/*
 * The main thread's stack ends where its arguments start. C libraries put each other thread's
 * control block just above its stack.
 */
static __always_inline __u64 top_of_stack(struct task_struct *task, __u64 sp)
{
	__u64 start_stack = task->mm->start_stack;

	if (start_stack - sp < LARGEST_STACK)
		return start_stack + 16;

	__u64 control_block = thread_pointer(task);

	/* A block that is far off belongs to another stack than this coroutine's or this child's.
	 */
	return task->pid != task->tgid && control_block - sp < LARGEST_THREAD_STACK ? control_block
										    : 0;
}

static __always_inline __u64 identity_of(struct task_struct *task, __u32 pid)
{
	return process_identity(pid, task->mm->start_stack, task->mm->end_code);
}

/*
 * WALK_NEEDS_TABLE if there is a stack to unwind. There is none in a kernel thread, in a worker
 * that borrows its owner's memory, in an exit, or in an exec that has yet to load its program.
 */
static __always_inline enum walk_status user_stack_status(struct task_struct *task)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);

	if (!task->mm->end_code || task->flags & (PF_KTHREAD | PF_IO_WORKER) || !saved[SAVED_SP])
		return WALK_WHOLE;
	return runs_32_bit_code(saved) ? WALK_32_BIT : WALK_NEEDS_TABLE;
}

static __always_inline void walk_user_stack(void *context, struct walk *walk,
					    struct task_struct *task)
{
	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	__u64 identity = identity_of(task, walk->record.pid);

	walk->record.status = user_stack_status(task);
	walk->frame = first_frame(saved);
	if (walk->record.status == WALK_32_BIT)
		push_word(walk, walk->frame.pc);
	if (walk->record.status != WALK_NEEDS_TABLE)
		return;
	walk->stack.top = top_of_stack(task, walk->frame.sp);
	walk->stack.size = 0;
	if (find_layout(walk->record.pid, identity, &walk->layout)) {
		walk->record.epoch = walk->layout.epoch;
		walk_native_stack(walk);
	}
	if (walk->record.status == WALK_NEEDS_TABLE)
		judge_urgency(walk, task, identity);
	pass_to_runtime(context, walk, task, identity);
	if (is_handed_over(walk))
		hand_over(walk, saved, identity);
	send_other_stack(walk, task->mm->start_code, task->mm->end_code);
}
