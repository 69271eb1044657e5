/* Rules for Go functions, from the table that Go's own tracebacks use. */
#pragma once

#include "symbolize/go_table.h"
#include "user/unwind/rows.h"

/* Returns the end of the code that it described. */
uint64_t go_add_rows(const struct go_table *table, const struct go_function *function,
		     struct rows *rows);
