/*
 * GHC's info-table provenance map (-finfo-table-map), read from a program's file. It says where in
 * the source each function, thunk and return point came from, and survives stripping.
 */
#pragma once

#include "symbolize/image.h"

/* No string is NULL. They are valid until the table's next look-up. */
struct ipe_entry {
	const char *table_name;
	const char *label;
	const char *module;
	const char *location; /* "file:span", as in an eventlog. */
};

/* NULL if the image has no entries. Takes its own reference to the image. */
struct ipe_table *ipe_table_create(struct image *image);
void ipe_table_destroy(struct ipe_table *table);
size_t ipe_table_memory(const struct ipe_table *table);

/* By the id that an eventlog uses, if the program ran at the addresses in its file. */
bool ipe_table_find_id(struct ipe_table *table, uint64_t id, struct ipe_entry *entry);

/*
 * What best describes the code at `address`: its own entry or, for a return point with no label,
 * its function's. If `is_info_pointer`, an entry must be at exactly that address.
 */
bool ipe_table_describe(struct ipe_table *table, uint64_t address, bool is_info_pointer,
			struct ipe_entry *entry);
