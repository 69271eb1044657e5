/* The walk in user space, over a copy of the stack, with the step that the kernel uses. */
#pragma once

#include "user/unwind/stack_copy.h"
#include "user/unwind/table.h"

typedef VEC(uint64_t) address_vec;

struct code_place {
	struct unwind_table *table; /* NULL for code that no file holds. */
	bool may_be_frameless;	    /* Of generated code. */
	uint64_t address;	    /* In the table's file. */
};

struct unfinished_walk {
	struct frame_registers frame;
	const __u64 *saved; /* All of the frame's registers if it is the leaf, else NULL. */
	struct stack *stack;
	size_t max_depth;
	/* Returns WALK_GOES_ON, or why the walk must end at this address. */
	enum walk_status (*locate)(void *context, uint64_t pc, struct code_place *place);
	void *context;
};

/* Appends addresses to `frames` until that has `max_depth`. */
enum walk_status finish_walk(const struct unfinished_walk *walk, address_vec *frames);

/* A register, by its DWARF number, in the first frame of a runtime's code. Starts at the leaf. */
bool finish_recover_register(const struct unfinished_walk *walk, unsigned int column,
			     uint64_t *value);

/* The bits of a user address, without any authentication code. */
uint64_t user_address_mask(void);
