/* A walk that the kernel cannot finish goes to user space with the registers and the stack. */
#pragma once

#include "bpf/walk.h"

static long send_stack_page(__u64 index, struct walk_context *context)
{
	struct walk *walk = context->walk;
	struct stack *stack = &walk->stack;
	__u64 address = walk->frame.sp;

	if (stack->top && address >= stack->top)
		return 1;
	walk->frame.sp = (address | (STACK_PAGE_SIZE - 1)) + 1;
	/* Inside a known stack, an unreadable page is one that was never touched. */
	if (!fill_window(stack, address, STACK_PAGE_SIZE))
		return !stack->top && index ? 1 : 0;

	__u64 size = opaque(stack->size);

	if (size <= STACK_PAGE_SIZE)
		send(walk, &stack->record.header, RECORD_STACK, sizeof(stack->record) + size);
	return 0;
}

/* From walk->frame.sp on, which it leaves at the end of the copy. */
__noinline int send_stack(struct walk *walk, __u64 most)
{
	void *ring = walk ? ring_of(walk->cpu) : NULL;
	struct walk_context context = { walk };

	if (!ring)
		return 0;

	/* Copies leave a quarter of the ring free, so stacks are cut long before a sample is lost.
	 */
	__u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
	__u64 room = settings.ring_size / 4 * 3;
	__u64 size = used < room ? (room - used) / 4 * 3 : 0;

	bpf_loop((size < most ? size : most) / STACK_PAGE_SIZE, send_stack_page, &context, 0);
	return 0;
}

static __always_inline void hand_over(struct walk *walk, const __u64 *saved, __u64 identity)
{
	walk->handover.identity = identity;
	walk->handover.next = walk->frame;
	bpf_probe_read_kernel(walk->handover.saved, sizeof(walk->handover.saved), saved);
	send(walk, &walk->handover.header, RECORD_HANDOVER, sizeof(walk->handover));

	/* The other registers can be recovered only by starting again from the leaf. */
	if (walk->record.status == WALK_NEEDS_ALL_REGISTERS)
		walk->frame.sp = walk->handover.saved[SAVED_SP];
	walk->frame.sp = (walk->frame.sp - RED_ZONE) & ~7ULL;
	if (walk->stack.top - walk->frame.sp > LARGEST_STACK)
		walk->stack.top = 0;
	send_stack(walk, walk->stack.top ? LARGEST_STACK : UNKNOWN_STACK_SIZE);
}
