/* What the instructions from a function's entry have done to its frame, and the rule for that. */
#pragma once

#include "user/unwind/instruction.h"
#include "user/unwind/rows.h"

enum {
#ifdef ARCH_X86_64
	ENTRY_DEPTH = 8, /* The call has pushed the return address. */
#else
	ENTRY_DEPTH = 0,
#endif
	UNKNOWN_DEPTH = -1,
};

/* Assembly puts sp aside before it aligns the stack. */
struct sp_copy {
	int32_t slot;  /* From sp. */
	int16_t depth; /* When the copy was made. */
	uint8_t column;
	enum {
		COPY_NOWHERE,
		COPY_IN_REGISTER,
		COPY_IN_SLOT,
	} place : 8;
};

/* Offsets are from the CFA; a slot of 0 means that the value is in its register. */
struct frame_state {
	int32_t depth;
	int32_t fp_slot;
	int32_t return_slot;
	struct sp_copy copy;
	bool fp_is_frame_pointer; /* Then it points at fp_slot. */
	bool is_root;
};

static const struct frame_state ENTRY_STATE = { .depth = ENTRY_DEPTH, .return_slot = -ENTRY_DEPTH };

static inline bool is_inside_frame(const struct frame_state *state)
{
	return state->depth > ENTRY_DEPTH;
}

/* False if the state that results is impossible. */
bool frame_state_apply(struct frame_state *state, const struct instruction *instruction);
/* Whether the instruction takes sp back from its copy. */
bool frame_state_is_restored_by(const struct frame_state *state,
				const struct instruction *instruction);
/* For the state before `instruction`. */
struct rule frame_state_rule(const struct frame_state *state,
			     const struct instruction *instruction);
