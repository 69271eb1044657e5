/* One sample of the current task, from its first field to its place in the ring. */
#pragma once

#include "bpf/handover.h"
#include "bpf/runtimes.h"
#include "bpf/targets.h"

/* `kernel_bytes` of kernel addresses are in walk->words already, if it is above zero. */
static __always_inline void begin_sample(struct walk *walk, struct task_struct *task, __u32 pid,
					 long kernel_bytes)
{
	struct sample_record *record = &walk->record;

	walk->count = kernel_bytes > 0 ? (__u64)kernel_bytes / 8 : 0;
	walk->cpu = bpf_get_smp_processor_id();
	walk->lost = false;
	record->header.serial++;
	record->kernel_depth = walk->count;
	record->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
	record->pid = pid;
	record->tid = task->pid == task->tgid ? pid : visible_tid(task);
	record->epoch = 0;
	__builtin_memcpy(record->comm, __builtin_assume_aligned(task->comm, 8), COMM_SIZE);
}

/*
 * The main thread's stack ends where its arguments start. C libraries put each other thread's
 * control block just above its stack.
 */
static __always_inline __u64 top_of_stack(struct task_struct *task, __u64 sp, __u64 start_stack)
{
	if (start_stack - sp < LARGEST_STACK)
		return start_stack + 16;

	__u64 control_block = thread_pointer(task);

	return control_block - sp < LARGEST_STACK ? control_block : 0;
}

static __always_inline void walk_user_stack(struct walk *walk, struct task_struct *task)
{
	struct mm_struct *mm = task->mm;
	__u64 end_code = mm->end_code;

	/* No user stack: a kernel thread, an exit, or an exec that has yet to load its program. */
	walk->record.status = WALK_WHOLE;
	if (!end_code || task->flags & (PF_KTHREAD | PF_IO_WORKER))
		return;

	const __u64 *saved = (const __u64 *)bpf_task_pt_regs(task);
	__u64 start_stack = mm->start_stack;
	__u64 identity = process_identity(walk->record.pid, start_stack, end_code);

	walk->frame = first_frame(saved);
	if (!walk->frame.sp) /* A kernel worker that borrows its owner's memory. */
		return;
	if (runs_32_bit_code(saved)) {
		push_word(walk, walk->frame.pc);
		walk->record.status = WALK_32_BIT;
		return;
	}
	walk->stack.top = top_of_stack(task, walk->frame.sp, start_stack);
	walk->stack.size = 0;
	walk->record.status = WALK_NEEDS_TABLE;
	if (find_layout(walk->record.pid, identity, &walk->layout)) {
		walk->record.epoch = walk->layout.epoch;
		walk_native_stack(walk);
	}
	walk_runtime(walk, task, saved, identity);
	if (is_handed_over(walk))
		hand_over(walk, saved, identity);
}

/* The reader sleeps unless it has a table to supply or the ring is filling. */
static __always_inline __u64 wakeup_flag(struct walk *walk)
{
	void *ring = ring_of(walk->cpu);

	if (walk->record.status == WALK_NEEDS_TABLE ||
	    (ring && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 4))
		return BPF_RB_FORCE_WAKEUP;
	return BPF_RB_NO_WAKEUP;
}

static __always_inline void send_sample(struct walk *walk)
{
	/* Stamped last, so that no sample lands in a ring long after its time. */
	walk->record.time_ns = bpf_ktime_get_ns();
	send_words(walk, RECORD_SAMPLE, wakeup_flag(walk));
	if (walk->lost) {
		__u64 *count = bpf_map_lookup_elem(&losses, &walk->cpu);

		if (count)
			++*count;
	}
}
