/*
 * Go runs signal handlers, the vDSO and its own runtime on other stacks than the goroutine's. For
 * a sample that is handed over there, the stack that its frame pointers lead on to is copied too.
 */
#pragma once

#include "bpf/handover.h"

enum {
	LONGEST_CHAIN = 64,
	OTHER_STACK_SIZE = 16 << 10,
	OTHER_STACK_BELOW_FP = 1 << 10,
};

/* Leaves in walk->frame.fp where the chain leads out of the copy, or 0. */
static long follow_frame_pointer(__u64 index, struct walk_context *context)
{
	struct frame_registers *frame = &context->walk->frame;
	__u64 fp = frame->fp;
	bool is_copied = fp >= context->walk->handover.next.sp && fp < frame->sp;

	if (!is_copied && index)
		return 1;
	if (!is_copied || index == LONGEST_CHAIN - 1 ||
	    bpf_probe_read_user(&frame->fp, sizeof(fp), (void *)fp))
		frame->fp = 0;
	return !frame->fp;
}

/* Code without frame pointers may leave any address in fp, so one word is tried first. */
static __always_inline bool is_frame_of_program(__u64 fp, __u64 start_code, __u64 end_code)
{
	__u64 return_address = 0;

	if (!fp || fp % 8)
		return false;
	bpf_probe_read_user(&return_address, sizeof(return_address), (void *)fp + 8);
	return_address = without_authentication(return_address);
	return return_address >= start_code && return_address < end_code;
}

/* After hand_over(). */
static __always_inline void send_other_stack(struct walk *walk, __u64 start_code, __u64 end_code)
{
	struct walk_context context = { walk };

	if (walk->record.status != WALK_NEEDS_TABLE)
		return;
	bpf_loop(LONGEST_CHAIN, follow_frame_pointer, &context, 0);
	if (!is_frame_of_program(walk->frame.fp, start_code, end_code))
		return;
	walk->frame.sp = walk->frame.fp - OTHER_STACK_BELOW_FP;
	walk->stack.top = 0;
	send_stack(walk, OTHER_STACK_SIZE);
}
