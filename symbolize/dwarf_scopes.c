#include "symbolize/dwarf_scopes.h"

#include <dwarf.h>

enum {
	MAX_DEPTH = 512
};

struct walk {
	struct dwarf_scopes *index;
	struct range_filter *filter;
	struct code_extent split_piece;
	const void *furthest;
	uint64_t discarded_end;
	/* GHC gives a function only its first block's range, and lists the others inside it. */
	bool blocks_extend_functions;
};

static uint64_t add_ranges(struct walk *walk, struct range_map *map, Dwarf_Die *die, uint64_t value)
{
	/* libdw does not know a lone split unit's base address, to which its lists are relative. */
	uint64_t piece_size = walk->split_piece.end - walk->split_piece.start;
	bool is_relative = piece_size && dwarf_hasattr(die, DW_AT_ranges);
	struct range_filter *filter = walk->filter;
	uint64_t first = 0;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     filter->ranges_left && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;
	     filter->ranges_left--) {
		if (is_relative && !base && end <= piece_size) {
			start += walk->split_piece.start;
			end += walk->split_piece.start;
		}
		if (!start && end > walk->discarded_end)
			walk->discarded_end = end;
		if (start <= 1 || start < filter->code.start || end > filter->code.end ||
		    start >= end)
			continue;
		first = first ?: start;
		range_map_add(map, start, end, value);
	}
	return first;
}

void add_code_ranges(struct range_map *map, Dwarf_Die *die, struct range_filter *filter,
		     uint64_t value)
{
	add_ranges(&(struct walk){ .filter = filter }, map, die, value);
}

static uint32_t add_scope(struct walk *walk, Dwarf_Die *die, uint32_t caller)
{
	struct dwarf_scopes *index = walk->index;
	uint32_t number = (uint32_t)index->scopes.count;
	uint64_t entry = add_ranges(walk, &index->by_address, die, number);

	/* gcc can give an inlined call no code of its own, and yet give some to the calls in it. */
	if (!entry && caller == NO_SCOPE)
		return NO_SCOPE;
	vec_push(&index->scopes, { die->addr, entry, caller });
	return number;
}

static bool may_hold_code(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
		return true;
	default:
		return false;
	}
}

static int walk_children(struct walk *walk, Dwarf_Die *parent, uint32_t enclosing, int depth)
{
	Dwarf_Die die;
	int status;

	if (depth > MAX_DEPTH)
		return fail("its entries are nested more than %d deep", MAX_DEPTH);
	for (status = dwarf_child(parent, &die); !status; status = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		uint32_t scope = enclosing;

		/* A sibling link that led back would have us walk a subtree again and again. */
		if ((const void *)die.addr <= walk->furthest)
			return fail("its entries overlap");
		if (!walk->filter->ranges_left)
			return fail("it has more address ranges than its size allows");
		walk->furthest = die.addr;
		if (tag == DW_TAG_subprogram)
			scope = add_scope(walk, &die, NO_SCOPE);
		else if (tag == DW_TAG_inlined_subroutine && enclosing != NO_SCOPE)
			scope = add_scope(walk, &die, enclosing);
		else if (tag == DW_TAG_lexical_block && enclosing != NO_SCOPE &&
			 walk->blocks_extend_functions)
			add_ranges(walk, &walk->index->by_address, &die, enclosing);
		if (may_hold_code(tag) && walk_children(walk, &die, scope, depth + 1))
			return -1;
	}
	return status < 0 ? fail("libdw says \"%s\"", dwarf_errmsg(-1)) : 0;
}

int dwarf_scopes_index(struct dwarf_scopes *index, Dwarf_Die *unit, struct range_filter *filter,
		       struct code_extent split_piece)
{
	struct walk walk = {
		.index = index,
		.filter = filter,
		.split_piece = split_piece,
		.furthest = unit->addr,

		.blocks_extend_functions = dwarf_srclang(unit) == DW_LANG_Haskell,
	};

	if (walk_children(&walk, unit, NO_SCOPE, 0)) {
		dwarf_scopes_free(index);
		return -1;
	}
	range_map_finish(&index->by_address);
	index->discarded_end = walk.discarded_end;
	return 0;
}

void dwarf_scopes_free(struct dwarf_scopes *index)
{
	vec_free(&index->scopes);
	range_map_free(&index->by_address);
}

size_t dwarf_scopes_memory(const struct dwarf_scopes *index)
{
	return index->scopes.capacity * sizeof(struct scope) + range_map_memory(&index->by_address);
}

uint32_t dwarf_scopes_find(const struct dwarf_scopes *index, uint64_t address)
{
	const struct range *range = range_map_find(&index->by_address, address);

	return range ? (uint32_t)range->value : NO_SCOPE;
}
