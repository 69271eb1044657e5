/* The interpreter of a function's call-frame program. It yields one row at a time. */
#pragma once

#include "bpf/abi.h"
#include "user/unwind/cfi.h"

/* DWARF's numbers for the general registers. Rules for any others are ignored. */
enum {
	COLUMN_RESULT = 0,
#ifdef ARCH_X86_64
	COLUMN_FP = 6,
	COLUMN_SP = 7,
	COLUMN_RETURN = 16,
	COLUMN_COUNT = 17,
#else
	COLUMN_FP = 29,
	COLUMN_RETURN = 30,
	COLUMN_SP = 31,
	COLUMN_COUNT = 32,
#endif
	MOST_REMEMBERED_ROWS = 8,
};

/* Where the kernel saves the register of a column below COLUMN_COUNT. */
static inline unsigned int saved_position_of(uint64_t column)
{
#ifdef ARCH_X86_64
	/* rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, rip */
	static const uint8_t positions[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9,
					     8,	 7,  6,	 3, 2,	1,  0, 16 };

	return positions[column];
#else
	return column;
#endif
}

enum column_kind {
	COLUMN_SAME,
	COLUMN_UNDEFINED,
	COLUMN_AT_OFFSET, /* From the CFA. */
	COLUMN_IS_OFFSET,
	COLUMN_IN_REGISTER,
	COLUMN_AT_EXPRESSION,
	COLUMN_IS_EXPRESSION,
};

struct cfi_column {
	enum column_kind kind;
	uint32_t expression_size;
	union {
		int64_t value;
		const uint8_t *expression;
	};
};

struct cfi_row {
	struct cfi_column cfa; /* IS_EXPRESSION, or IS_OFFSET from `cfa_register`. */
	uint64_t cfa_register;
	struct cfi_column columns[COLUMN_COUNT];
};

struct cfi_program {
	struct cfi_row row; /* Holds from `start` up to `end`. */
	uint64_t start;
	uint64_t end;
	const struct cfi_common *common;

	struct cursor code;
	uint64_t function_end;
	struct cfi_row initial;
	struct cfi_row remembered[MOST_REMEMBERED_ROWS];
	unsigned int remembered_count;
};

/* `program->common` must be NULL at first; after that it may be used again for the same `cfi`. */
void cfi_program_start(struct cfi_program *program, const struct cfi *cfi,
		       const struct cfi_function *function);
/* False at the end of the function, or at the first instruction that is malformed. */
bool cfi_program_next(struct cfi_program *program);

static inline struct cursor cfi_expression(const struct cfi_column *column)
{
	return cursor_over(column->expression, column->expression_size);
}
