/* What is known of Python code objects, from the kernel's descriptions of them. */
#pragma once

#include "bpf/python_layout.h"
#include "user/base/cursor.h"
#include "user/base/intmap.h"
#include "user/base/vec.h"

struct code_description {
	struct python_code code;
	struct cursor name;
	struct cursor file;
	struct cursor lines;
};

struct line_span {
	uint32_t end; /* In bytes of bytecode. */
	uint32_t line;
};

struct python_function {
	char *name; /* UTF-8, as is the file's. */
	char *file;
	uint32_t first_line;
	VEC(struct line_span) spans;

	/* Where its name is in the text of the sample that last had it. */
	uint64_t sample;
	uint64_t text_offset;
};

struct python_function *python_function_create(const struct code_description *description);
void python_function_destroy(struct python_function *function);
/* 0 if the instruction belongs to no line. */
uint32_t python_function_line(const struct python_function *function, int32_t instruction);

/* By hash. Memory is bounded: what has long gone unused is forgotten. All zeroes is empty. */
struct python_functions {
	struct intmap young;
	struct intmap old;
	size_t young_bytes;
};

void python_functions_deinit(struct python_functions *functions);
/* Takes the function over, and returns it. Any other may be gone after a call of either. */
struct python_function *python_functions_add(struct python_functions *functions, uint64_t hash,
					     struct python_function *function);
struct python_function *python_functions_find(struct python_functions *functions, uint64_t hash);
