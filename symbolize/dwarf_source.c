#include "symbolize/dwarf_source.h"

#include <dwarf.h>
#include <limits.h>

#include "symbolize/dwarf_name.h"
#include "symbolize/dwarf_scopes.h"
#include "symbolize/dwarf_split.h"
#include "symbolize/text.h"
#include "user/base/intmap.h"

/* What libdw holds, measured with 0.188. */
enum {
	LIBDW_BYTES_PER_UNIT = 2048,
	LIBDW_BYTES_PER_LINE = 56,
};

enum {
	/* One byte of it can make a row, and libdw reads all of a unit's rows at once. */
	MAX_LINE_PROGRAM = 8 << 20
};

struct unit {
	Dwarf_Die die; /* The one with the line table: for a split unit, its skeleton. */
	struct split_unit *split;
	struct dwarf_scopes scopes;
	const char *directory;
	int language;
	bool has_lines;
};

struct dwarf_source {
	struct origin *origin;
	struct range_filter filter;
	struct dwarf_sections sections;
	struct dwarf_sections shared;
	struct dwarf_package package;
	struct range_map unit_offsets;
	struct intmap units; /* By offset; those that have been indexed. */
	struct intmap names; /* By the address of a function's abstract entry. */
	size_t memory;
};

static void note_unreadable(struct dwarf_source *source)
{
	origin_note(source->origin,
		    "some or all of its DWARF cannot be read, so names come from ELF symbols: %s",
		    error_message());
}

/* An honest range takes at least three bytes to write down. */
static void allow_ranges_for(struct dwarf_source *source, const struct dwarf_sections *sections)
{
	source->filter.ranges_left += (cursor_left(&sections->bytes[DWARF_INFO]) +
				       cursor_left(&sections->bytes[DWARF_RANGES]) +
				       cursor_left(&sections->bytes[DWARF_RNGLISTS])) /
				      3;
}

static void attach_shared_file(struct dwarf_source *source, const struct debug_file *file)
{
	CLEANUP(debug_file_free) struct debug_file shared = { 0 };

	if (debug_file_find_shared(source->origin, file, &shared) ||
	    (shared.image && (dwarf_sections_read(&source->shared, shared.image, false) ||
			      dwarf_sections_begin(&source->shared))))
		origin_note(source->origin,
			    "inlined calls may be left out, for want of the file that dwz made: %s",
			    error_message());
	else if (shared.image)
		dwarf_setalt(source->sections.dwarf, source->shared.dwarf);
}

/* clang writes no .debug_aranges, on which libdw's own search by address depends. */
static void list_units(struct dwarf_source *source)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;
	int status;

	/* Asking for a skeleton's split entry here would make libdw open the .dwo file. */
	while (!(status = dwarf_get_units(source->sections.dwarf, unit, &unit, NULL, &type, &die,
					  NULL))) {
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			add_code_ranges(&source->unit_offsets, &die, &source->filter,
					dwarf_dieoffset(&die));
		source->memory += LIBDW_BYTES_PER_UNIT;
	}
	range_map_finish(&source->unit_offsets);
	if (status < 0)
		fail("libdw says \"%s\"", dwarf_errmsg(-1));
	else if (!source->unit_offsets.ranges.count)
		fail("no unit in it describes any code");
	else
		return;
	note_unreadable(source);
}

struct dwarf_source *dwarf_source_create(struct origin *origin, const struct debug_file *file,
					 const struct image *image)
{
	struct dwarf_source *source = xcalloc(1, sizeof(*source));
	uint64_t offset;

	source->origin = origin;
	image_code_extent(image, &source->filter.code.start, &source->filter.code.end, &offset);
	if (dwarf_sections_read(&source->sections, file->image, false) ||
	    dwarf_sections_begin(&source->sections)) {
		note_unreadable(source);
		dwarf_source_destroy(source);
		return NULL;
	}
	allow_ranges_for(source, &source->sections);
	attach_shared_file(source, file);
	list_units(source);
	return source;
}

void dwarf_source_destroy(struct dwarf_source *source)
{
	if (!source)
		return;
	intmap_for_each(entry, &source->units) {
		struct unit *unit = entry->pointer;

		dwarf_scopes_free(&unit->scopes);
		split_unit_destroy(unit->split);
		free(unit);
	}
	intmap_for_each(entry, &source->names)
		free(entry->pointer);
	intmap_free(&source->units);
	intmap_free(&source->names);
	range_map_free(&source->unit_offsets);
	dwarf_package_free(&source->package);
	dwarf_sections_free(&source->sections);
	dwarf_sections_free(&source->shared);
	free(source);
}

size_t dwarf_source_memory(const struct dwarf_source *source)
{
	if (!source)
		return 0;
	return sizeof(*source) + source->memory + range_map_memory(&source->unit_offsets) +
	       source->names.capacity * sizeof(struct intmap_entry) +
	       dwarf_sections_memory(&source->sections) + dwarf_sections_memory(&source->shared) +
	       dwarf_sections_memory(&source->package.sections);
}

static bool is_damaged(const struct dwarf_sections *sections)
{
	return sections->image && image_is_damaged(sections->image);
}

bool dwarf_source_is_damaged(const struct dwarf_source *source)
{
	return source && (is_damaged(&source->sections) || is_damaged(&source->shared) ||
			  is_damaged(&source->package.sections));
}

static void index_scopes(struct dwarf_source *source, struct unit *unit)
{
	struct code_extent piece = { 0 };
	Dwarf_Die *tree = &unit->die;
	uint8_t type = 0;

	dwarf_cu_info(unit->die.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL);
	if (type == DW_UT_skeleton) {
		unit->split = split_unit_create(source->origin, &source->sections, &source->package,
						&unit->die);
		if (!unit->split) {
			origin_note(source->origin,
				    "inlined calls are left out, for want of split DWARF: %s",
				    error_message());
			return;
		}
		allow_ranges_for(source, &unit->split->sections);
		tree = &unit->split->die;
		if (dwarf_lowpc(&unit->die, &piece.start) || dwarf_highpc(&unit->die, &piece.end))
			piece = (struct code_extent){ 0 };
		source->memory += dwarf_sections_memory(&unit->split->sections);
	}
	unit->language = dwarf_srclang(tree);
	if (dwarf_scopes_index(&unit->scopes, tree, &source->filter, piece))
		note_unreadable(source);
	source->memory += dwarf_scopes_memory(&unit->scopes);
}

static int read_lines(struct dwarf_source *source, struct unit *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	Dwarf_Lines *lines;
	size_t count;

	if (dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset))
		return 0;

	struct cursor program = cursor_from(source->sections.bytes[DWARF_LINE], offset);

	if (dwarf_read_length(&program) > MAX_LINE_PROGRAM)
		return fail("a unit's line table is larger than %d MiB", MAX_LINE_PROGRAM >> 20);
	if (dwarf_getsrclines(&unit->die, &lines, &count))
		return fail("libdw says \"%s\"", dwarf_errmsg(-1));
	source->memory += count * LIBDW_BYTES_PER_LINE;
	unit->has_lines = true;
	return 0;
}

static struct unit *find_unit(struct dwarf_source *source, uint64_t address)
{
	const struct range *range = range_map_find(&source->unit_offsets, address);
	struct unit *unit = range ? intmap_get_pointer(&source->units, range->value) : NULL;
	Dwarf_Attribute attribute;
	Dwarf_Die die;

	if (unit || !range || !dwarf_offdie(source->sections.dwarf, range->value, &die))
		return unit;
	unit = xcalloc(1, sizeof(*unit));
	unit->die = die;
	unit->directory = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute));
	intmap_put_pointer(&source->units, range->value, unit);
	index_scopes(source, unit);
	if (read_lines(source, unit))
		origin_note(source->origin, "some lines are unknown: %s", error_message());
	return unit;
}

/* Drops each "./" and doubled slash. A ".." stays, since it may follow a link. */
static char *tidy_path(char *path)
{
	char *out = path;

	for (const char *in = path; *in;) {
		if ((out == path || out[-1] == '/') && starts_with(in, "./"))
			in += 1 + strspn(in + 1, "/");
		else if (out > path && out[-1] == '/' && *in == '/')
			in++;
		else
			*out++ = *in++;
	}
	*out = 0;
	return path;
}

static const char *full_path(const struct unit *unit, const char *path, struct frame_list *list)
{
	if (!path)
		return NULL;

	/* Distributions build in relative directories, which libdw has joined already if at all. */
	bool join = path[0] != '/' && unit->directory && unit->directory[0] == '/';

	return frame_list_keep(
		list, tidy_path(xasprintf("%.*s%s%.*s", PATH_MAX, join ? unit->directory : "",
					  join ? "/" : "", PATH_MAX, path)));
}

static struct source_frame position_at(struct unit *unit, uint64_t address, struct frame_list *list)
{
	Dwarf_Line *row = unit->has_lines ? dwarf_getsrc_die(&unit->die, address) : NULL;
	int line = 0;
	int column = 0;

	if (!row || address < unit->scopes.discarded_end)
		return (struct source_frame){ 0 };
	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	return (struct source_frame){
		.file = full_path(unit, dwarf_linesrc(row, NULL, NULL), list),
		.line = (uint32_t)line,
		.column = line ? (uint32_t)column : 0,
	};
}

static uint32_t number_of(Dwarf_Die *die, unsigned int name, uint32_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? otherwise
									  : (uint32_t)value;
}

static struct source_frame position_of_call(struct unit *unit, Dwarf_Die *call,
					    struct frame_list *list)
{
	Dwarf_Files *files = NULL;
	size_t count;

	if (unit->has_lines)
		dwarf_getsrcfiles(&unit->die, &files, &count);

	const char *path =
		dwarf_filesrc(files, number_of(call, DW_AT_call_file, UINT32_MAX), NULL, NULL);

	return (struct source_frame){
		.file = full_path(unit, path, list),
		.line = number_of(call, DW_AT_call_line, 0),
		.column = number_of(call, DW_AT_call_column, 0),
	};
}

static const char *name_of(struct dwarf_source *source, const struct unit *unit, Dwarf_Die die)
{
	if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
		dwarf_follow_origin(&die);

	char *name = intmap_get_pointer(&source->names, (uintptr_t)die.addr);

	if (name)
		return name;
	name = dwarf_function_name(&die, unit->language);
	if (name) {
		intmap_put_pointer(&source->names, (uintptr_t)die.addr, name);
		source->memory += strlen(name) + 1;
	}
	return name;
}

uint64_t dwarf_source_lookup(struct dwarf_source *source, uint64_t address, struct frame_list *list)
{
	struct unit *unit = source ? find_unit(source, address) : NULL;

	if (!unit)
		return 0;

	Dwarf *dwarf = unit->split ? unit->split->sections.dwarf : source->sections.dwarf;
	uint32_t number = dwarf_scopes_find(&unit->scopes, address);

	vec_push(&list->frames, position_at(unit, address, list));
	while (number != NO_SCOPE) {
		const struct scope *scope = &unit->scopes.scopes.items[number];
		Dwarf_Die die;

		if (!dwarf_die_addr_die(dwarf, scope->die, &die))
			break;
		vec_last(&list->frames)->name = name_of(source, unit, die);
		if (unit->language == DW_LANG_Haskell)
			vec_last(&list->frames)->language = LANGUAGE_HASKELL;
		if (scope->caller == NO_SCOPE)
			return scope->entry;
		vec_push(&list->frames, position_of_call(unit, &die, list));
		number = scope->caller;
	}
	return 0;
}
