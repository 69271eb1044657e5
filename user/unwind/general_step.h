/* The step for RULE_GENERAL: it follows every register, and evaluates DWARF expressions. */
#pragma once

#include "user/unwind/cfi_program.h"
#include "user/unwind/stack_copy.h"

struct all_registers {
	uint64_t values[COLUMN_COUNT];
	uint64_t known; /* One bit for each. */
};

struct all_registers all_registers_saved(const __u64 *saved);
/* Just those that the ordinary step follows. */
struct all_registers all_registers_of_frame(const struct frame_registers *frame);

/*
 * Steps from `registers` to the caller's by the program's current row. The caller's pc, as the
 * return address itself, goes in `return_address`.
 */
enum walk_status general_step(const struct cfi_program *program, struct all_registers *registers,
			      const struct stack *stack, uint64_t *return_address);
