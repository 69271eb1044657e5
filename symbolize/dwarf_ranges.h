#pragma once

#include "symbolize/dwarf_entry.h"
#include "symbolize/range_map.h"

/*
 * Adds those of the entry's address ranges that are real code, and returns where the first of them
 * starts, or zero. It stops early where dwarf_check_limits would fail.
 */
uint64_t dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
			  struct range_map *map, uint64_t value);
