/* What a sink last worked out for each stack id. It may forget. All zeroes is the empty memo. */
#pragma once

#include "user/model/sink.h"

struct stack_note {
	uint64_t stack_id;
	uint32_t values[2];
};

typedef VEC(struct stack_note) stack_memo;

/* The note is about this stack only if its `stack_id` says so. Otherwise it is there to replace. */
static inline struct stack_note *stack_memo_at(stack_memo *memo, uint64_t stack_id)
{
	size_t index = stack_id % STACK_ID_SPAN;

	while (index >= memo->count)
		vec_push(memo, (struct stack_note){ 0 });
	return &memo->items[index];
}
