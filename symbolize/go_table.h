/*
 * The table that Go's runtime uses for its own tracebacks (pclntab), as Go 1.18 and later write
 * it for 64-bit machines. Stripping leaves it in place. It is read where it lies in the image,
 * takes no heap, and may be used from any thread while the image lives.
 */
#pragma once

#include "symbolize/image.h"

enum go_function_flag {
	GO_FUNCTION_TOP_FRAME = 1, /* A traceback ends here. */
	GO_FUNCTION_WRITES_SP = 2, /* It sets the stack pointer in a way that its steps omit. */
	GO_FUNCTION_ASSEMBLY = 4,
};

struct go_table {
	unsigned int minor_version; /* 22 for Go 1.22; the oldest possible if the file is silent. */
	size_t function_count;

	bool has_start_lines; /* The layout of Go 1.20 and later. */
	uint8_t instruction_size;
	uint64_t text;
	struct cursor names;
	struct cursor unit_files;
	struct cursor file_names;
	struct cursor steps;
	struct cursor functions;
	struct cursor function_data;
};

struct go_function {
	uint64_t entry;
	uint64_t end; /* The next function's entry: padding, or C code, may come before it. */
	const char *name;
	uint8_t flags;

	uint32_t sp_steps;
	uint32_t file_steps;
	uint32_t line_steps;
	uint32_t inline_steps;
	uint32_t inline_tree;
	uint32_t first_file;
};

/* A value that changes along a function: it is `value` from `start` up to `end`. */
struct go_steps {
	uint64_t start;
	uint64_t end;
	int32_t value;

	struct cursor in;
	uint64_t limit;
	uint8_t instruction_size;
	bool started;
};

struct go_position {
	const char *function;
	const char *file; /* NULL if unknown. */
	uint32_t line;
};

/* False, at the cost of a look at the section names, if the image is not a Go program. */
bool go_table_open(const struct image *image, struct go_table *table);

/* Functions are numbered in address order. False if this one's record is corrupt. */
bool go_table_function(const struct go_table *table, size_t index, struct go_function *function);

/*
 * How far the stack pointer is below its value at the function's entry:
 * for (struct go_steps sp = go_sp_steps(table, &function); go_steps_next(&sp);)
 * There are no steps for C functions that Go's own linker put in the table.
 */
struct go_steps go_sp_steps(const struct go_table *table, const struct go_function *function);
bool go_steps_next(struct go_steps *steps);

/* The calls at `address`, innermost first. Returns how many were stored. */
size_t go_table_positions(const struct go_table *table, uint64_t address,
			  struct go_position *positions, size_t capacity);
