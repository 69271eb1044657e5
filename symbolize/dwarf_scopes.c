#include "symbolize/dwarf_scopes.h"

#include <dwarf.h>
#include <sys/param.h>

#include "symbolize/dwarf_ranges.h"

enum {
	MAX_DEPTH = 512,
	MAX_DECLARATIONS = (1 << 27) - 1,
};

/* What encloses an entry. */
struct level {
	uint32_t scope;
	uint32_t declaration; /* Counted from one. */
};

static dwarf_reference origin_of(const struct dwarf_unit *unit, const struct dwarf_entry *entry)
{
	return dwarf_entry_reference(unit, entry, FIELD_ORIGIN)
		       ?: dwarf_entry_reference(unit, entry, FIELD_SPECIFICATION);
}

static uint32_t declare(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
			const struct dwarf_entry *entry, uint32_t parent)
{
	vec_push(&scopes->declarations, { .origin = origin_of(unit, entry),
					  .name = dwarf_entry_string(entry, FIELD_NAME),
					  .symbol = dwarf_entry_string(entry, FIELD_SYMBOL),
					  .offset = (uint32_t)(entry->offset - unit->offset),
					  .parent = parent,
					  .role = entry->role,
					  .is_external = entry->forms[FIELD_EXTERNAL] != 0 });
	return (uint32_t)scopes->declarations.count;
}

static uint32_t add_function(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
			     const struct dwarf_entry *entry)
{
	const struct dwarf_context *context = unit->file->context;
	struct range_map *map = &scopes->by_address;
	uint32_t number = (uint32_t)scopes->scopes.count;
	size_t earlier = map->ranges.count;
	uint64_t start = dwarf_add_ranges(unit, entry, map, number);
	bool is_wanted = false;

	for (size_t i = earlier; i < map->ranges.count; i++)
		is_wanted |= map->ranges.items[i].start < context->window_end &&
			     map->ranges.items[i].end > context->window_start;
	if (!is_wanted) {
		map->ranges.count = earlier;
		return DWARF_NONE;
	}
	vec_push(&scopes->scopes, { entry->offset, DWARF_NONE, .entry = start });
	return number;
}

/* gcc can give an inlined call no code of its own, and yet give some to the calls in it. */
static uint32_t add_call(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
			 const struct dwarf_entry *entry, uint32_t caller)
{
	uint32_t number = (uint32_t)scopes->scopes.count;
	uint64_t file = dwarf_entry_number(entry, FIELD_CALL_FILE, DWARF_NO_FILE);
	uint64_t column = dwarf_entry_number(entry, FIELD_CALL_COLUMN, 0);
	struct dwarf_position call = {
		.line = (uint32_t)dwarf_entry_number(entry, FIELD_CALL_LINE, 0),
		.column = column > UINT16_MAX ? 0 : (uint16_t)column,
		.file = (uint16_t)MIN(file, DWARF_NO_FILE),
	};

	dwarf_add_ranges(unit, entry, &scopes->by_address, number);
	vec_push(&scopes->scopes, { origin_of(unit, entry), caller, .call = call });
	return number;
}

/* Returns what encloses the entry's children. */
static struct level add_entry(struct dwarf_scopes *scopes, const struct dwarf_unit *unit,
			      const struct dwarf_entry *entry, struct level level)
{
	switch (entry->role) {
	case ROLE_FUNCTION:
		level.declaration = declare(scopes, unit, entry, level.declaration);
		level.scope = add_function(scopes, unit, entry);
		break;
	case ROLE_INLINED_CALL:
		if (level.scope != DWARF_NONE)
			level.scope = add_call(scopes, unit, entry, level.scope);
		break;
	case ROLE_BLOCK:
		/* GHC gives a function only its first block's range, and the others stand in it. */
		if (unit->language == DW_LANG_Haskell && level.scope != DWARF_NONE)
			dwarf_add_ranges(unit, entry, &scopes->by_address, level.scope);
		break;
	case ROLE_NAMESPACE:
	case ROLE_TYPE:
		if (entry->has_children)
			level.declaration = declare(scopes, unit, entry, level.declaration);
		break;
	default:
		break;
	}
	return level;
}

int dwarf_scopes_read(struct dwarf_scopes *scopes, const struct dwarf_unit *unit)
{
	struct dwarf_context *context = unit->file->context;
	struct section_reader reader = dwarf_entries_of(unit);
	struct level levels[MAX_DEPTH + 1];
	struct dwarf_entry entry;
	size_t depth = 0;

	if (unit->end - unit->offset > UINT32_MAX)
		return fail("a unit is larger than 4 GiB");
	levels[0] = (struct level){ DWARF_NONE, 0 };
	do {
		if (dwarf_entry_read(unit, &reader, &entry))
			return -1;

		struct level inner = add_entry(scopes, unit, &entry, levels[depth]);

		if ((entry.role != ROLE_NONE || context->work > context->work_left) &&
		    dwarf_check_limits(context, dwarf_scopes_memory(scopes)))
			return -1;
		if (scopes->declarations.count == MAX_DECLARATIONS)
			return fail("a unit has more than %d declarations", MAX_DECLARATIONS);
		if (entry.has_children && depth == MAX_DEPTH)
			return fail("its entries are nested more than %d deep", MAX_DEPTH);
		if (entry.has_children)
			levels[++depth] = inner;
		else if (entry.ends_siblings && depth)
			depth--;
	} while (depth && section_reader_has_more(&reader));
	range_map_finish(&scopes->by_address);
	return 0;
}

void dwarf_scopes_free(struct dwarf_scopes *scopes)
{
	vec_free(&scopes->declarations);
	vec_free(&scopes->scopes);
	range_map_free(&scopes->by_address);
}

size_t dwarf_scopes_memory(const struct dwarf_scopes *scopes)
{
	return scopes->declarations.count * sizeof(struct dwarf_declaration) +
	       scopes->scopes.count * sizeof(struct dwarf_scope) +
	       range_map_memory(&scopes->by_address);
}

const struct dwarf_scope *dwarf_scopes_find(const struct dwarf_scopes *scopes, uint64_t address)
{
	const struct range *range = range_map_find(&scopes->by_address, address);

	return range ? &scopes->scopes.items[range->value] : NULL;
}

static int compare_offset(const void *key, const void *item)
{
	return COMPARE(*(const uint64_t *)key, ((const struct dwarf_declaration *)item)->offset);
}

const struct dwarf_declaration *dwarf_scopes_declaration(const struct dwarf_scopes *scopes,
							 uint64_t offset_in_unit)
{
	if (!scopes->declarations.count)
		return NULL;
	return bsearch(&offset_in_unit, scopes->declarations.items, scopes->declarations.count,
		       sizeof(struct dwarf_declaration), compare_offset);
}
