/*
 * The kernel's frames. On x86-64 most kernels unwind themselves by ORC tables, at several cache
 * misses a frame. This reads the same tables through a small cache. Their format is private, so a
 * walk counts only if it ends exactly on the registers that were saved on entry to the kernel.
 * Any other stack, as one through a module or a nested interrupt, is left to the kernel.
 */
#pragma once

#include "bpf/walk.h"

/* Codes that hold from Linux 6.1 on. The others are read off the first row of a function. */
enum {
	ORC_UNDEFINED = 0,
	ORC_FP = 4,
	ORC_SP_INDIRECT = 9,
};

enum {
	ORC_BLOCK_BITS = 8,
	KERNEL_CACHE_BITS = 9,
};

struct orc_row {
	__s16 cfa_offset;
	__s16 fp_offset;
	__u8 cfa_register : 4;
	__u8 fp_register : 4;
	__u8 type;
};

enum kernel_rule_kind {
	KERNEL_RULE_NONE,
	KERNEL_RULE_SP,
	KERNEL_RULE_FP,
	KERNEL_RULE_SWITCH, /* sp points at the stack that was left. */
	KERNEL_RULE_ENTRY,  /* sp + offset is where an entry to the kernel saved the registers. */
};

/* One word, so that all CPUs can share the cache without a lock. */
union kernel_rule {
	struct {
		__u32 text_offset;
		__s16 offset;
		__s8 fp_slot;
		__u8 kind;
	};
	__u64 bits;
};

static struct {
	__u64 text; /* 0 unless the tables have been found. */
	__u64 starts;
	__u64 rows;
	__u64 blocks;
	__u32 count;
	struct orc_row first_row;
} orc;

static volatile __u64 kernel_rules[1 << KERNEL_CACHE_BITS][2];

volatile struct kernel_walk_check kernel_walk_check;

static __always_inline union kernel_rule rule_of_orc_row(struct orc_row row, __u32 text_offset)
{
	union kernel_rule rule = { .text_offset = text_offset, .offset = row.cfa_offset };
	bool is_from_sp = row.cfa_register == orc.first_row.cfa_register;

	if (row.fp_register != ORC_UNDEFINED)
		rule.fp_slot = row.fp_offset >> 3;
	if (row.type != orc.first_row.type)
		rule.kind = is_from_sp ? KERNEL_RULE_ENTRY : KERNEL_RULE_NONE;
	else if (row.fp_register == ORC_FP ||
		 (row.fp_register && rule.fp_slot * 8 != row.fp_offset))
		rule.kind = KERNEL_RULE_NONE;
	else if (is_from_sp)
		rule.kind = KERNEL_RULE_SP;
	else if (row.cfa_register == ORC_FP)
		rule.kind = KERNEL_RULE_FP;
	else if (row.cfa_register == ORC_SP_INDIRECT)
		rule.kind = KERNEL_RULE_SWITCH;
	return rule;
}

static __always_inline __u64 kernel_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline __u64 orc_row_start(__u32 number)
{
	__u64 address = orc.starts + number * 4ULL;

	return address + (__s32)kernel_word(address);
}

/* The blocks are only a hint: the row must start at or before `pc`, and the next one after it. */
__noinline int find_orc_row(__u64 text, __u64 pc, struct orc_row *row)
{
	__u64 block = kernel_word(orc.blocks + ((pc - text) >> ORC_BLOCK_BITS) * 4);
	__u32 low = block;
	__u32 high = block >> 32;

	if (!row || low > high || high >= orc.count)
		return false;
#pragma nounroll
	for (int i = 0; i < ORC_BLOCK_BITS && low < high; i++) {
		__u32 middle = (low + high + 1) / 2;

		if (orc_row_start(middle) <= pc)
			low = middle;
		else
			high = middle - 1;
	}
	return orc_row_start(low) <= pc && pc < orc_row_start(low + 1) &&
	       !bpf_probe_read_kernel(row, sizeof(*row), (void *)(orc.rows + low * sizeof(*row)));
}

static __always_inline union kernel_rule kernel_rule_at(__u64 pc, bool is_leaf)
{
	__u64 text_offset = pc - orc.text;
	volatile __u64 *set =
		kernel_rules[opaque(text_offset * MIXING_CONSTANT) >> (64 - KERNEL_CACHE_BITS)];
	union kernel_rule first = { .bits = set[0] }, second = { .bits = set[1] };
	struct orc_row row = { 0 };

	if (first.text_offset == text_offset)
		return first;
	if (second.text_offset == text_offset)
		return second;
	if (text_offset >> 28 || !find_orc_row(orc.text, pc, &row))
		return (union kernel_rule){ 0 };

	union kernel_rule rule = rule_of_orc_row(row, text_offset);

	/* Most leaves never come again, so they push no caller out. */
	if (!is_leaf) {
		set[0] = rule.bits;
		set[1] = first.bits;
	} else if (!second.bits) {
		set[1] = rule.bits;
	}
	return rule;
}

/* Here frame.pc is the return address itself, and frame.link is where fp was saved, if it was. */
static long walk_kernel_frame(__u64 index, struct walk_context *context)
{
	struct walk *walk = context->walk;
	struct frame_registers *frame = &walk->frame;
	union kernel_rule rule = kernel_rule_at(frame->pc - (index > 0), !index);
	__u64 cfa = frame->sp;

	walk->words[opaque(index) % PIECE_WORDS] = frame->pc;
	if (rule.kind == KERNEL_RULE_FP)
		cfa = frame->link ? kernel_word(frame->link) : frame->fp;
	else if (rule.kind == KERNEL_RULE_SWITCH)
		cfa = kernel_word(cfa);
	cfa += rule.offset;
	frame->sp = rule.kind == KERNEL_RULE_NONE ? 0 : cfa;
	if (rule.kind == KERNEL_RULE_NONE || rule.kind == KERNEL_RULE_ENTRY) {
		walk->count = index + 1;
		return 1;
	}
	if (rule.fp_slot)
		frame->link = cfa + rule.fp_slot * 8;
	frame->pc = kernel_word(cfa - 8);
	return 0;
}

static __always_inline bool walk_by_orc(__u64 *interrupted, struct walk *walk,
					struct task_struct *task)
{
	struct walk_context context = { walk };

	if (!settings.reads_orc || !orc.text || task->flags & PF_KTHREAD)
		return false;
	walk->frame = first_frame(interrupted);
	walk->count = 0;
	bpf_loop(MAX_KERNEL_DEPTH, walk_kernel_frame, &context, 0);
	return walk->count && walk->frame.sp == (__u64)bpf_task_pt_regs(task);
}

static __always_inline void check_orc_walk(void *interrupted, struct walk *walk)
{
	const __u64 *plain = (const __u64 *)walk->stack.bytes;
	long size = bpf_get_stack(interrupted, walk->stack.bytes, MAX_KERNEL_DEPTH * 8, 0);
	__u64 differences = size ^ walk->count * 8;

#pragma nounroll
	for (__u32 i = 0; i < MAX_KERNEL_DEPTH && i < walk->count; i++)
		differences |= plain[i] ^ walk->words[i];
	__sync_fetch_and_add(differences ? &kernel_walk_check.different : &kernel_walk_check.same,
			     1);
}

/* Puts the interrupted kernel code's frames in walk->words, and returns their size in bytes. */
static __always_inline long walk_kernel_stack(__u64 *interrupted, struct walk *walk,
					      struct task_struct *task)
{
	if (!walk_by_orc(interrupted, walk, task)) {
		if (settings.checks_kernel_walk && orc.text)
			__sync_fetch_and_add(&kernel_walk_check.left_to_kernel, 1);
		return bpf_get_stack(interrupted, walk->words, MAX_KERNEL_DEPTH * 8, 0);
	}
	if (settings.checks_kernel_walk)
		check_orc_walk(interrupted, walk);
	return walk->count * 8;
}

#define FIND_SYMBOL(name, address)                                           \
	({                                                                   \
		char name_[] = name;                                         \
		!bpf_kallsyms_lookup_name(name_, sizeof(name_), 0, address); \
	})

/* Without ORC, or where kallsyms hides its addresses, the kernel unwinds every stack. */
SEC("syscall")
int find_orc_tables(void *unused)
{
	__u64 text = 0, function = 0;

	if (!FIND_SYMBOL("__start_orc_unwind_ip", &orc.starts) ||
	    !FIND_SYMBOL("__start_orc_unwind", &orc.rows) || !FIND_SYMBOL("_stext", &text) ||
	    !FIND_SYMBOL("schedule", &function))
		return 0;
	orc.count = (orc.rows - orc.starts) / 4;
	orc.blocks = (orc.rows + orc.count * sizeof(struct orc_row) + 3) & ~3ULL;
	if (find_orc_row(text, function, &orc.first_row) && orc.first_row.cfa_offset == 8)
		orc.text = text;
	return 0;
}
