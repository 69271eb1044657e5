/*
 * The functions and inlined calls of one unit, indexed by address. The unit's tree is walked
 * once; dwarf_getscopes would walk it again for every address.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbolize/range_map.h"

#define NO_SCOPE UINT32_MAX

struct scope {
	void *die; /* Its bytes, which libdw can turn back into a Dwarf_Die. */
	uint64_t entry;
	uint32_t caller; /* The scope into which it was inlined, or NO_SCOPE. */
};

struct dwarf_scopes {
	VEC(struct scope) scopes;
	struct range_map by_address;
	/* Below this, the unit's line table is mixed with the rows of discarded functions. */
	uint64_t discarded_end;
};

struct code_extent {
	uint64_t start;
	uint64_t end;
};

struct range_filter {
	/* Functions that the linker discarded keep their DWARF, at zero or outside the code. */
	struct code_extent code;
	/* Entries may share one long list, so without a count the work could be quadratic. */
	size_t ranges_left;
};

/* Adds those ranges of `die` that are real code. */
void add_code_ranges(struct range_map *map, Dwarf_Die *die, struct range_filter *filter,
		     uint64_t value);

/*
 * For a split unit that is one piece of code, `split_piece` is that piece; otherwise it is
 * empty. Fails if the tree is corrupt, and then holds nothing.
 */
int dwarf_scopes_index(struct dwarf_scopes *index, Dwarf_Die *unit, struct range_filter *filter,
		       struct code_extent split_piece);
void dwarf_scopes_free(struct dwarf_scopes *index);
size_t dwarf_scopes_memory(const struct dwarf_scopes *index);

/* The innermost scope at `address`, or NO_SCOPE. */
uint32_t dwarf_scopes_find(const struct dwarf_scopes *index, uint64_t address);
