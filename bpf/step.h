/*
 * The unwind step: from one frame's registers and its rule to the caller's registers. It is
 * compiled both for BPF and for the host, and the file that includes it supplies the stack.
 */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"

#define STEP_INLINE static inline __attribute__((always_inline))

struct stack;
static bool stack_read(struct stack *stack, __u64 address, __u64 *word);
static __u64 stack_thread_pointer(const struct stack *stack);
static __u64 without_authentication(__u64 return_address);

/* Offsets, from sp in the signal trampoline, of the registers in the kernel's signal frame. */
enum {
#ifdef ARCH_X86_64
	SIGNAL_FP = 120,
	SIGNAL_SP = 160,
	SIGNAL_PC = 168,
#else
	SIGNAL_FP = 544,
	SIGNAL_LINK = 552,
	SIGNAL_SP = 560,
	SIGNAL_PC = 568,
#endif
};

/* The address that stands for a frame. No call precedes a trampoline, so it is the entry. */
STEP_INLINE __u64 frame_address(__u64 pc, struct rule rule)
{
	return pc + (rule.kind == RULE_SIGNAL || rule.kind == RULE_PLANTED_ROOT);
}

STEP_INLINE __u64 direct_cfa(const struct frame_registers *frame, struct rule rule)
{
	return (rule.kind == RULE_SP ? frame->sp : frame->fp) + (__u64)(__s64)rule.offset;
}

STEP_INLINE __u64 slot_address(__u64 cfa, __s16 slot)
{
	return cfa + (__u64)((__s64)slot * 8);
}

STEP_INLINE void enter_caller(struct frame_registers *frame, __u64 cfa, __u64 return_address,
			      __u64 fp)
{
	*frame = (struct frame_registers){
		.pc = without_authentication(return_address) - 1,
		.sp = cfa,
		.fp = fp,
	};
}

STEP_INLINE enum walk_status step_over_signal(struct frame_registers *frame, struct stack *stack)
{
	struct frame_registers interrupted = { 0 };

	if (!stack_read(stack, frame->sp + SIGNAL_FP, &interrupted.fp) ||
#ifdef ARCH_ARM64
	    !stack_read(stack, frame->sp + SIGNAL_LINK, &interrupted.link) ||
#endif
	    !stack_read(stack, frame->sp + SIGNAL_SP, &interrupted.sp) ||
	    !stack_read(stack, frame->sp + SIGNAL_PC, &interrupted.pc))
		return WALK_UNREADABLE;
	*frame = interrupted;
	return WALK_GOES_ON;
}

/*
 * `depth` is 0 for the leaf. A caller that keeps its CFA in a scratch register relies on its callee
 * to leave that alone.
 */
STEP_INLINE bool rule_register_is_known(struct rule rule, __u32 depth)
{
	return rule.kind >= RULE_REGISTER &&
	       (!depth || (depth == 1 && is_scratch_register(rule.kind % RULE_REGISTER)));
}

/* The same rule from sp, given the value of its register. */
STEP_INLINE struct rule rule_with_register(const struct frame_registers *frame, struct rule rule,
					   __u64 value, struct stack *stack)
{
	struct rule from_sp = rule;
	__u64 cfa = 0;

	if (rule.kind < RULE_SP_INDEXED)
		cfa = value + (__u64)(__s64)rule.offset;
	else if (stack_read(stack, frame->sp + 8 * value + (__u64)(__s64)rule.offset, &cfa))
		cfa += 8;
	from_sp.kind = RULE_SP;
	from_sp.offset = (__s32)(cfa - frame->sp);
	return direct_cfa(frame, from_sp) == cfa ? from_sp : rule;
}

/* Offsets in the runtime of Go 1.18 to 1.20 on x86-64. Later ones keep a frame pointer. */
enum {
	GO_G_STACK_HIGH = 8,
	GO_G_M = 48,
	GO_G_SAVED_SP = 56,
	GO_M_CURRENT_G = 192,
};

/* The CFA of a function that may have left the goroutine's stack, or 0. */
STEP_INLINE __u64 go_switch_cfa(const struct frame_registers *frame, struct stack *stack)
{
	__u64 g = 0, m = 0, low = 0, high = 0, saved_sp = 0;

	if (!stack_read(stack, stack_thread_pointer(stack) - 8, &g) ||
	    !stack_read(stack, g + GO_G_M, &m) || !stack_read(stack, m + GO_M_CURRENT_G, &g) ||
	    !stack_read(stack, g, &low) || !stack_read(stack, g + GO_G_STACK_HIGH, &high) ||
	    !stack_read(stack, g + GO_G_SAVED_SP, &saved_sp))
		return 0;
	if (low <= frame->sp && frame->sp < high)
		return frame->sp + 8;
	return low <= saved_sp && saved_sp < frame->fp && frame->fp < high ? saved_sp + 8 : 0;
}

STEP_INLINE enum walk_status unwind_step(struct frame_registers *frame, struct rule rule,
					 struct stack *stack)
{
	__u64 cfa = direct_cfa(frame, rule);
	__u64 return_address = frame->link;
	__u64 fp = frame->fp;

	switch (rule.kind) {
	case RULE_SP:
	case RULE_FP:
		break;
	case RULE_FP_CHAIN:
		if (!fp || fp % 8)
			return WALK_BAD_FRAME;
		break;
	case RULE_SP_INDIRECT:
		if (!stack_read(stack, frame->sp + (__u64)(__s64)rule.offset, &cfa))
			return WALK_UNREADABLE;
		cfa = slot_address(cfa, -rule.return_slot);
		rule.return_slot = -1;
		break;
	case RULE_FP_INDIRECT:
		if (!stack_read(stack, cfa, &cfa) || !stack_read(stack, frame->fp, &fp))
			return WALK_UNREADABLE;
		break;
	case RULE_GO_SWITCH:
		cfa = go_switch_cfa(frame, stack);
		if (!cfa)
			return WALK_BAD_FRAME;
		break;
	case RULE_SIGNAL:
		return step_over_signal(frame, stack);
	case RULE_ROOT:
	case RULE_PLANTED_ROOT:
		return WALK_WHOLE;
	case RULE_GENERAL:
	case RULE_CLONE:
	case RULE_REGISTER ... RULE_SP_INDEXED + SAVED_REGISTER_COUNT:
		return WALK_NEEDS_ALL_REGISTERS;
	case RULE_RUNTIME:
		return WALK_IN_RUNTIME;
	case RULE_PENDING:
		return WALK_NEEDS_TABLE;
	default:
		return WALK_NO_RULE;
	}

	if ((rule.fp_slot && !stack_read(stack, slot_address(cfa, rule.fp_slot), &fp)) ||
	    (rule.return_slot &&
	     !stack_read(stack, slot_address(cfa, rule.return_slot), &return_address)))
		return WALK_UNREADABLE;
	/* Stacks may be switched, so the CFA may fall; but a frame cannot be its own caller. */
	if (!return_address || (cfa == frame->sp && !frame->link))
		return WALK_BAD_FRAME;
	enter_caller(frame, cfa, return_address, fp);
	return WALK_GOES_ON;
}
