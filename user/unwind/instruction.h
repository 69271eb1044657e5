/* What one machine instruction does to the stack and to the flow of control. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "user/base/cursor.h"

enum flow {
	FLOW_NEXT,
	FLOW_PADDING,
	FLOW_CALL, /* A target of 0 is unknown. */
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_INDIRECT_JUMP, /* Perhaps to a case of the same function. */
	FLOW_LINKED_JUMP,   /* Through a slot that the loader fills, as in the PLT. */
	FLOW_RETURN,
	FLOW_TRAP,
	FLOW_SIGNAL_RETURN, /* The first instruction of the signal trampoline. */
};

enum stack_effect {
	EFFECT_NONE,
	EFFECT_MOVE_SP,	      /* sp += amount */
	EFFECT_LOSE_SP,	      /* sp changes by an amount that is not in the instruction. */
	EFFECT_FP_FROM_SP,    /* fp = sp + amount */
	EFFECT_SP_FROM_FP,    /* sp = fp + amount */
	EFFECT_CLEAR_FP,      /* How the ABI marks the outermost frame. */
	EFFECT_TAKE_ADDRESS,  /* Of the target. */
	EFFECT_COPY_SP,	      /* other = sp */
	EFFECT_STORE,	      /* *(sp + amount) = other */
	EFFECT_SP_FROM_OTHER, /* sp = other */
	EFFECT_LOAD_SP,	      /* sp = *(sp + amount) */
};

/* Whether a register goes to the stack or comes back, at `offset` from the earlier sp. */
struct transfer {
	enum {
		TRANSFER_NONE,
		TRANSFER_SAVE,
		TRANSFER_RESTORE,
		TRANSFER_LOAD, /* It restores only if it is known to be from the slot. */
	} kind : 8;
	int offset : 24;
};

struct instruction {
	int32_t target; /* From the instruction's own address. */
	int32_t amount;
	struct transfer fp;
	struct transfer link;
	uint8_t size;
	uint8_t flow;	/* enum flow */
	uint8_t effect; /* enum stack_effect */
	uint8_t other;	/* A register, by its DWARF column. */
};

/* The zeroes that a linker put before the next function, which would throw decoding out of step. */
size_t instruction_fill_size(struct cursor code);

/* Steps over one instruction. Bytes that are none count as a trap. */
struct instruction instruction_decode(struct cursor *code);

/* Whether the first instruction may change the register with that DWARF column. */
bool instruction_may_write(struct cursor code, unsigned int column);
