/* What a file that holds CPython says of itself: its layout, and where its evaluator is. */
#pragma once

#include "bpf/python_layout.h"
#include "user/unwind/table.h"

enum python_role {
	PYTHON_OTHER,
	PYTHON_EVALUATOR, /* Each call of it runs one or more Python frames. */
	PYTHON_CALLER,	  /* It only passes a call on. */
};

struct python_binary {
	struct python_settings settings;
	size_t count;
	struct python_range {
		uint64_t start;
		uint64_t end;
		enum python_role role;
	} ranges[];
};

/* NULL if it is no CPython, or one that cannot be walked; in that case `*note` says so. */
struct python_binary *python_binary_create(struct unwind_table *table, const char **note);

enum python_role python_binary_role(const struct python_binary *python, uint64_t address);
bool python_only_passes_calls_on(const char *name);
