/*
 * The frames in one chunk of a Haskell stack, and what the kernel sends of a Haskell thread. It is
 * compiled both for BPF and for the host, and the file that includes it supplies the memory.
 *
 * A frame starts with an info pointer: the address of its return code, with a table just before
 * it that gives the frame's type and size.
 */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"

#ifdef __bpf__
#define HASKELL_FUNCTION __attribute__((noinline)) /* Global, so verified once. */
#else
#define HASKELL_FUNCTION static
#endif

enum haskell_part {
	HASKELL_THREAD = FIRST_OWN_PART,
	HASKELL_CHUNK,	     /* The kernel leaves the rest of a chunk to user space... */
	HASKELL_CHUNK_BYTES, /* ...and sends it in any number of these. */
};

struct haskell_thread {
	__u64 id;
	__u32 capability;
	__u16 is_in_safe_call;
	__u16 label_size;
	char label[128];
};

/* How the first frame of a chunk is found. */
enum haskell_start {
	START_EXACT,
	START_NEARBY,  /* The thread is running, so scratch words may come first. */
	START_FROM_SP, /* The same, but C code has put Sp away, and unwinding must recover it. */
};

struct haskell_chunk {
	__u64 at;
	__u64 end;
	__u64 start; /* enum haskell_start */
};

/* GHC's closure types, the same from 9.0 on. */
enum {
	TYPE_RET_BCO = 29,
	TYPE_RET_SMALL = 30,
	TYPE_RET_BIG = 31,
	TYPE_RET_FUN = 32,
	TYPE_UPDATE_FRAME = 33,
	TYPE_CATCH_FRAME = 34,
	TYPE_UNDERFLOW_FRAME = 35,
	TYPE_STOP_FRAME = 36,
	TYPE_ARR_WORDS = 42,
	TYPE_TSO = 52,
	TYPE_STACK = 53,
	TYPE_ATOMICALLY_FRAME = 55,
	TYPE_CATCH_RETRY_FRAME = 56,
	TYPE_CATCH_STM_FRAME = 57,
	TYPE_ANNOTATION_FRAME = 65,
};

enum {
	MOST_SCRATCH_WORDS = 256,
	CONVINCING_FRAMES = 4,
	CHECKED_SLOTS = 12,
	BITMAP_SIZE_BITS = 6,
	SMALLEST_POINTER = 1 << 16,
};

struct info_table {
	__u64 layout;
	__u32 type;
	__u32 references;
};

struct haskell_frame {
	__u64 info_pointer;
	struct info_table table;
	__u64 next; /* Where the frame above it starts. */
};

enum finding {
	FOUND_NOTHING,
	FOUND,
	FOUND_UNREADABLE, /* The target has not touched the page, so only the file can tell. */
};

struct haskell_memory;
static bool haskell_stack_word(struct haskell_memory *memory, __u64 address, __u64 *word);
static enum finding haskell_constant(struct haskell_memory *memory, __u64 info_pointer,
				     __s64 offset, void *to, __u32 size);
static enum finding haskell_code_at(struct haskell_memory *memory, __u64 address);

static inline __attribute__((always_inline)) bool is_last_in_chunk(__u32 type)
{
	return type == TYPE_UNDERFLOW_FRAME || type == TYPE_STOP_FRAME;
}

/* Returns an enum finding. The size of a bytecode frame is not known, so it has no `next`. */
HASKELL_FUNCTION int haskell_frame_at(struct haskell_memory *memory, __u64 at, __u64 end,
				      struct haskell_frame *frame)
{
	if (!memory || !frame || at >= end ||
	    !haskell_stack_word(memory, at, &frame->info_pointer) || frame->info_pointer % 8)
		return FOUND_NOTHING;

	struct info_table *table = &frame->table;
	enum finding finding = haskell_constant(memory, frame->info_pointer, -(__s64)sizeof(*table),
						table, sizeof(*table));
	__u64 payload = table->layout % (1 << BITMAP_SIZE_BITS);

	if (finding != FOUND)
		return finding;
	switch (table->type) {
	case TYPE_RET_SMALL:
	case TYPE_UPDATE_FRAME ... TYPE_STOP_FRAME:
	case TYPE_ATOMICALLY_FRAME ... TYPE_CATCH_STM_FRAME:
	case TYPE_ANNOTATION_FRAME:
		break;
	case TYPE_RET_BIG:
		finding = haskell_constant(memory, frame->info_pointer, (__s32)table->layout,
					   &payload, sizeof(payload));
		if (finding != FOUND)
			return finding;
		break;
	case TYPE_RET_FUN:
		if (!haskell_stack_word(memory, at + 8, &payload))
			return FOUND_NOTHING;
		payload += 2;
		break;
	case TYPE_RET_BCO:
		return FOUND;
	default:
		return FOUND_NOTHING;
	}
	frame->next = at + 8 + payload * 8;
	return payload < (end - at) / 8 && (frame->next == end) == is_last_in_chunk(table->type);
}

/* False if a slot that should point at the heap does not: the frame has been popped and reused. */
HASKELL_FUNCTION int haskell_slot_is_sound(struct haskell_memory *memory, __u64 address)
{
	__u64 word = 0;

	if (!memory || !haskell_stack_word(memory, address, &word) || word < SMALLEST_POINTER)
		return false;
	/* A tagged pointer or one near the stack, which is on the heap too, needs no search. */
	return word % 8 || !((word ^ address) >> 32) || haskell_code_at(memory, word) != FOUND;
}

HASKELL_FUNCTION int haskell_slots_are_sound(struct haskell_memory *memory, __u64 at, __u64 layout)
{
	for (__u64 slot = 0; slot < CHECKED_SLOTS && slot < layout % (1 << BITMAP_SIZE_BITS);
	     slot++)
		if (!(layout >> (BITMAP_SIZE_BITS + slot) & 1) &&
		    !haskell_slot_is_sound(memory, at + 8 + slot * 8))
			return false;
	return true;
}

/* Whether a running thread's stack starts at `at`, as an enum finding. */
HASKELL_FUNCTION int haskell_stack_starts(struct haskell_memory *memory, __u64 at, __u64 end)
{
	struct haskell_frame frame = { 0 };
	int finding = haskell_frame_at(memory, at, end, &frame);

	if (!memory || finding != FOUND)
		return finding;
	if (frame.table.type == TYPE_RET_SMALL &&
	    !haskell_slots_are_sound(memory, at, frame.table.layout))
		return FOUND_NOTHING;
	finding = haskell_code_at(memory, frame.info_pointer);
	for (int i = 1; i < CONVINCING_FRAMES && finding == FOUND; i++) {
		if (frame.table.type == TYPE_RET_BCO || frame.next == end)
			break;
		finding = haskell_frame_at(memory, frame.next, end, &frame);
	}
	return finding;
}
