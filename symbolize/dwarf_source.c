#include "symbolize/dwarf_source.h"

#include <dwarf.h>

#include "symbolize/dwarf_cache.h"
#include "symbolize/dwarf_name.h"
#include "symbolize/dwarf_ranges.h"
#include "symbolize/dwarf_split.h"

struct dwarf_source {
	struct dwarf_context context;
	struct dwarf_file *file;
	struct dwarf_splits splits;
	/*
	 * To the complement of a unit's number, so that the first wins. Every unit that has a copy
	 * of an inline function may claim the one that the linker kept, which was the first's.
	 */
	struct range_map by_address;
	bool has_damaged_split;
};

/* clang writes no .debug_aranges, so each unit's root is asked for its addresses. */
static int list_units(struct dwarf_file *file, struct range_map *by_address)
{
	struct dwarf_context *context = file->context;
	int status = 0;

	context->work = 0;
	while (!status && dwarf_file_has_more_units(file)) {
		struct dwarf_unit *unit = dwarf_file_add_unit(file);
		struct dwarf_entry root;

		status = unit ? dwarf_unit_read_root(unit, &root) : -1;
		if (status)
			break;
		dwarf_add_ranges(unit, &root, by_address, ~(file->units.count - 1));
		status = dwarf_check_limits(context, range_map_memory(by_address));
	}
	context->work_left -= context->work;
	return status;
}

static int attach_supplement(struct dwarf_source *source, const struct debug_file *owner)
{
	CLEANUP(debug_file_free) struct debug_file shared = { 0 };
	CLEANUP(range_map_free) struct range_map unused = { 0 };

	if (debug_file_find_shared(source->context.origin, owner, &shared))
		return -1;
	if (!shared.image)
		return 0;
	source->file->supplement = dwarf_file_create(shared.image, &source->context, false);
	return source->file->supplement ? list_units(source->file->supplement, &unused) : -1;
}

struct dwarf_source *dwarf_source_create(struct origin *origin, const struct debug_file *file,
					 const struct image *image)
{
	struct dwarf_source *source = xcalloc(1, sizeof(*source));
	struct dwarf_context *context = &source->context;
	uint64_t offset;

	*context = (struct dwarf_context){ .origin = origin, .memory = origin->options->memory };
	image_code_extent(image, &context->code_start, &context->code_end, &offset);
	source->file = dwarf_file_create(file->image, context, false);

	/* The units before a bad one are still of use. */
	int status = source->file ? list_units(source->file, &source->by_address) : -1;

	if (!status && !source->by_address.ranges.count)
		status = fail("no unit in it describes any code");
	if (status)
		dwarf_note_unreadable(context);
	if (!source->by_address.ranges.count) {
		dwarf_source_destroy(source);
		return NULL;
	}
	range_map_finish(&source->by_address);
	if (attach_supplement(source, file))
		origin_note(origin,
			    "inlined calls may be left out, for want of the file that dwz made: %s",
			    error_message());
	return source;
}

static void close_file(struct dwarf_file *file)
{
	if (!file)
		return;
	close_file(file->supplement);
	vec_for_each(unit, &file->units)
		dwarf_unit_forget(unit);
	dwarf_file_destroy(file);
}

void dwarf_source_destroy(struct dwarf_source *source)
{
	if (!source)
		return;
	dwarf_splits_free(&source->splits);
	close_file(source->file);
	range_map_free(&source->by_address);
	free(source);
}

size_t dwarf_source_memory(const struct dwarf_source *source)
{
	if (!source)
		return 0;
	return sizeof(*source) + range_map_memory(&source->by_address) +
	       dwarf_file_memory(source->file) + dwarf_file_memory(source->file->supplement) +
	       dwarf_splits_memory(&source->splits);
}

static bool is_damaged(const struct dwarf_file *file)
{
	return file && image_is_damaged(file->image);
}

bool dwarf_source_is_damaged(const struct dwarf_source *source)
{
	return source && (is_damaged(source->file) || is_damaged(source->file->supplement) ||
			  source->has_damaged_split);
}

/* The unit that has the tree of entries: for a skeleton, its split unit. */
static struct dwarf_unit *tree_of(struct dwarf_source *source, struct dwarf_unit *unit)
{
	if (unit->split_name && !unit->has_sought_split) {
		unit->has_sought_split = true;
		unit->split = dwarf_splits_open(&source->splits, unit);
		if (!unit->split)
			origin_note(source->context.origin,
				    "inlined calls are left out, for want of split DWARF: %s",
				    error_message());
	}
	return unit->split ?: unit;
}

static void add_frame(struct dwarf_unit *unit, struct dwarf_position position,
		      struct frame_list *list)
{
	char *path = dwarf_lines_path(dwarf_unit_lines(unit), unit, position.file);

	vec_push(&list->frames, { .file = frame_list_keep(list, path),
				  .line = position.line,
				  .column = position.line ? position.column : 0 });
}

uint64_t dwarf_source_lookup(struct dwarf_source *source, uint64_t address, struct frame_list *list)
{
	const struct range *range = source ? range_map_find(&source->by_address, address) : NULL;

	if (!range)
		return 0;
	dwarf_cache_begin_lookup(source->context.origin->dwarf_cache, address);

	struct dwarf_unit *unit = &source->file->units.items[~range->value];
	struct dwarf_unit *tree = tree_of(source, unit);
	const struct dwarf_scopes *scopes = dwarf_unit_scopes(tree);
	const struct dwarf_scope *scope = dwarf_scopes_find(scopes, address);

	add_frame(unit, dwarf_lines_find(dwarf_unit_lines(unit), unit, address), list);
	for (; scope; scope = &scopes->scopes.items[scope->caller]) {
		char *name = dwarf_function_name(tree, scope->function);

		vec_last(&list->frames)->name = frame_list_keep(list, name);
		if (tree->language == DW_LANG_Haskell)
			vec_last(&list->frames)->language = LANGUAGE_HASKELL;
		if (scope->caller == DWARF_NONE)
			break;
		add_frame(unit, scope->call, list);
	}
	source->has_damaged_split |= is_damaged(tree->file);
	return scope ? scope->entry : 0;
}
