/*
 * With -gsplit-dwarf the program keeps only a skeleton of each unit, with its lines and
 * addresses. The rest is in a .dwo file for each unit, or in one .dwp package for them all.
 */
#pragma once

#include "symbolize/dwarf_file.h"

/* All zeroes until it is first needed. */
struct dwarf_splits {
	bool has_sought_package;
	struct dwarf_file *package;
	byte_vec unpacked_index;
	struct cursor index;
	VEC(struct dwarf_unit *) units;
	size_t unit_memory;
};

void dwarf_splits_free(struct dwarf_splits *splits);
size_t dwarf_splits_memory(const struct dwarf_splits *splits);

/* The rest of a skeleton's unit, which belongs to `splits`. NULL on failure. */
struct dwarf_unit *dwarf_splits_open(struct dwarf_splits *splits, struct dwarf_unit *skeleton);
