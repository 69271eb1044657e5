/*
 * With -gsplit-dwarf the program keeps only a skeleton of each unit, with its lines and
 * addresses. The rest is in a .dwo file for each unit, or in one .dwp package for them all.
 */
#pragma once

#include "symbolize/dwarf_sections.h"
#include "symbolize/origin.h"

/* All zeroes until it is first needed. */
struct dwarf_package {
	bool searched;
	struct dwarf_sections sections;
	byte_vec unpacked_index;
	struct cursor index;
};

void dwarf_package_free(struct dwarf_package *package);

struct split_unit {
	struct dwarf_sections sections;
	Dwarf_Die die;
};

/* `program` holds the skeleton. Returns NULL, and says why in error_message(), on failure. */
struct split_unit *split_unit_create(struct origin *origin, const struct dwarf_sections *program,
				     struct dwarf_package *package, Dwarf_Die *skeleton);
void split_unit_destroy(struct split_unit *unit);
