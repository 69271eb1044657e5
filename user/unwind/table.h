/* The unwind table of one file, in the arena. Addresses are the file's own virtual ones. */
#pragma once

#include "user/unwind/arena.h"
#include "user/unwind/cfi.h"
#include "user/unwind/sources.h"

#define LARGEST_CODE_SPAN (UINT64_C(2) << 30)

struct unwind_table {
	const struct image *image;
	uint64_t start;
	uint64_t end;
	struct extent extent;
	const union cell *cells;
	struct table_address address;
	struct rule_sources sources;
	struct cfi *cfi; /* Read again the first time that a RULE_GENERAL is met. */
};

/* The image must outlive the table. */
int unwind_table_build(struct unwind_table *table, const struct image *image, struct arena *arena);
/* The last part of building, for a table whose start and end are set. */
int unwind_table_store(struct unwind_table *table, struct rows *rows, struct arena *arena);
void unwind_table_free(struct unwind_table *table, struct arena *arena);

/* These two may be called from any thread. */
struct rule unwind_table_rule(const struct unwind_table *table, uint64_t address);
/* The start of the function that holds `address`, or `address` itself if that is not known. */
uint64_t unwind_table_function_start(const struct unwind_table *table, uint64_t address);

const struct cfi *unwind_table_cfi(struct unwind_table *table);
