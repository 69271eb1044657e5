/* The pieces of a stack that the kernel sent with a sample. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "user/base/vec.h"

struct stack_piece {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
};

struct stack {
	VEC(struct stack_piece) pieces; /* In address order. */
};

void stack_copy_add(struct stack *stack, struct stack_piece piece);
bool stack_copy_read(const struct stack *stack, uint64_t address, uint64_t *word);
