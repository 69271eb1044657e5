#include "symbolize/dwarf_split.h"

#include <dwarf.h>

#include "symbolize/debug_file.h"
#include "symbolize/dwarf_cache.h"

struct request {
	struct dwarf_splits *splits;
	struct dwarf_unit *skeleton;
	struct dwarf_unit unit;
};

void dwarf_splits_free(struct dwarf_splits *splits)
{
	vec_for_each(unit, &splits->units) {
		dwarf_unit_forget(*unit);
		if ((*unit)->file != splits->package)
			dwarf_file_destroy((*unit)->file);
		free(*unit);
	}
	vec_free(&splits->units);
	dwarf_file_destroy(splits->package);
	vec_free(&splits->unpacked_index);
}

size_t dwarf_splits_memory(const struct dwarf_splits *splits)
{
	return dwarf_file_memory(splits->package) + splits->unpacked_index.capacity +
	       splits->unit_memory;
}

/*
 * Completes a unit whose header has been read, and tells whether it is the skeleton's. `parts` has
 * the place of its share of each section, which it does not know itself.
 */
static bool adopt_unit(struct request *request, const uint64_t *parts)
{
	struct dwarf_unit *unit = &request->unit;
	/* In DWARF 5 a table begins with its length and four bytes; that of lists has a count. */
	size_t header_size = unit->format.version >= 5 ? 2 * unit->format.offset_size : 0;
	struct dwarf_entry root;

	unit->skeleton = request->skeleton;
	unit->bases[DWARF_ABBREV] += parts[DWARF_ABBREV];
	unit->bases[DWARF_STR_OFFSETS] = parts[DWARF_STR_OFFSETS] + header_size;
	unit->bases[DWARF_RNGLISTS] = parts[DWARF_RNGLISTS] + header_size + sizeof(uint32_t);
	return unit->type != DW_UT_split_type && !dwarf_unit_read_root(unit, &root) &&
	       unit->id == request->skeleton->id;
}

static bool open_object(struct image *candidate, void *argument)
{
	static const uint64_t whole_sections[DWARF_SECTION_COUNT];
	struct request *request = argument;
	struct dwarf_context *context = request->skeleton->file->context;
	struct dwarf_file *file = dwarf_file_create(candidate, context, true);

	if (!file)
		return false;
	context->work = 0;
	for (uint64_t at = 0;
	     !dwarf_check_limits(context, 0) && !dwarf_unit_read_header(&request->unit, file, at);
	     at = request->unit.end)
		if (adopt_unit(request, whole_sections))
			return true;
	dwarf_file_destroy(file);
	fail("it belongs to another build");
	return false;
}

/* Its units are checked one by one, each against its skeleton's id. */
static bool open_package(struct image *candidate, void *argument)
{
	const struct request *request = argument;
	struct dwarf_splits *splits = request->splits;

	splits->package = dwarf_file_create(candidate, request->skeleton->file->context, true);
	if (!splits->package)
		return false;
	splits->index =
		image_unpacked_section(candidate, ".debug_cu_index", &splits->unpacked_index);
	return true;
}

static int section_of_column(uint32_t column, uint16_t version)
{
	switch (column) {
	case DW_SECT_INFO:
		return DWARF_INFO;
	case DW_SECT_ABBREV:
		return DWARF_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DWARF_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return version >= 5 ? DWARF_RNGLISTS : -1;
	default:
		return -1;
	}
}

/* The row, counted from one, that the index's hash table has for `id`; or zero. */
static uint64_t find_row(struct cursor *index, uint64_t slot_count, uint64_t id)
{
	struct cursor ids = cursor_split(index, slot_count * sizeof(uint64_t));
	struct cursor rows = cursor_split(index, slot_count * sizeof(uint32_t));

	for (uint64_t attempt = 0; attempt < slot_count; attempt++) {
		uint64_t slot = (id + attempt * (id >> 32 | 1)) & (slot_count - 1);
		struct cursor slot_id = cursor_from(ids, slot * sizeof(uint64_t));
		struct cursor slot_row = cursor_from(rows, slot * sizeof(uint32_t));
		uint32_t row = cursor_le32(&slot_row);

		if (!row || cursor_le64(&slot_id) == id)
			return row;
	}
	return 0;
}

static bool take_from_package(struct request *request)
{
	struct cursor index = request->splits->index;
	uint16_t version = (uint16_t)cursor_le32(&index);
	uint64_t row_size = cursor_le32(&index) * sizeof(uint32_t);
	uint64_t parts[DWARF_SECTION_COUNT] = { 0 };

	cursor_le32(&index); /* The number of rows. */

	uint64_t row = find_row(&index, cursor_le32(&index), request->skeleton->id);
	struct cursor offsets = cursor_from(index, row * row_size);
	struct cursor columns = cursor_split(&index, row_size);

	if (!row)
		return false;
	while (cursor_left(&columns)) {
		int section = section_of_column(cursor_le32(&columns), version);
		uint32_t offset = cursor_le32(&offsets);

		if (section >= 0)
			parts[section] = offset;
	}
	return !dwarf_unit_read_header(&request->unit, request->splits->package,
				       parts[DWARF_INFO]) &&
	       adopt_unit(request, parts);
}

static bool find_file(struct origin *origin, const char *path, debug_file_test *test, void *context)
{
	CLEANUP(debug_file_free)
	struct debug_file file = debug_file_find_by_name(origin, path, test, context);

	return file.image != NULL;
}

static char *object_path(const struct dwarf_unit *skeleton)
{
	AUTO_FREE char *directory = dwarf_string_read(skeleton, skeleton->directory);
	AUTO_FREE char *name = dwarf_string_read(skeleton, skeleton->split_name);

	if (!name || !directory || name[0] == '/')
		return xstrdup(name ?: "a .dwo file");
	return xasprintf("%s/%s", directory, name);
}

struct dwarf_unit *dwarf_splits_open(struct dwarf_splits *splits, struct dwarf_unit *skeleton)
{
	struct origin *origin = skeleton->file->context->origin;
	struct request request = { .splits = splits, .skeleton = skeleton };
	AUTO_FREE char *path = object_path(skeleton);

	if (!splits->has_sought_package) {
		AUTO_FREE char *package_path = xasprintf("%s.dwp", origin->path);

		find_file(origin, package_path, open_package, &request);
		splits->has_sought_package = true;
	}
	if (!take_from_package(&request) && !find_file(origin, path, open_object, &request))
		return NULL;

	struct dwarf_unit *unit = xcalloc(1, sizeof(*unit));

	*unit = request.unit;
	vec_push(&splits->units, unit);
	splits->unit_memory +=
		sizeof(*unit) + (unit->file == splits->package ? 0 : dwarf_file_memory(unit->file));
	return unit;
}
