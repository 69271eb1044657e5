/*
 * libdw would open .dwo files by itself, with no care for roots or FIFOs, and before 0.191 it
 * cannot read packages. So each split unit is shown to it as a file of its own, completed with
 * the unit's share of the program's address and range tables.
 */
#include "symbolize/dwarf_split.h"

#include <dwarf.h>

#include "symbolize/debug_file.h"

struct request {
	const struct dwarf_sections *program;
	Dwarf_Die *skeleton;
	uint64_t id;
	struct split_unit *unit;
};

void dwarf_package_free(struct dwarf_package *package)
{
	dwarf_sections_free(&package->sections);
	vec_free(&package->unpacked_index);
}

static uint64_t offset_attribute(Dwarf_Die *die, unsigned int name, unsigned int gnu_name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset = 0;

	if (dwarf_attr(die, name, &attribute) || dwarf_attr(die, gnu_name, &attribute))
		dwarf_formudata(&attribute, &offset);
	return offset;
}

/* Completes the unit's sections with the program's, and looks in them for the skeleton's id. */
static bool begin_unit(const struct request *request)
{
	struct dwarf_sections *sections = &request->unit->sections;
	Dwarf_Die *skeleton = request->skeleton;
	Dwarf_CU *unit = NULL;
	uint8_t type;

	sections->is_split = true;
	sections->bytes[DWARF_ADDR] =
		cursor_from(request->program->bytes[DWARF_ADDR],
			    offset_attribute(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base));
	sections->bytes[DWARF_RANGES] = cursor_from(
		request->program->bytes[DWARF_RANGES],
		offset_attribute(skeleton, DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base));
	if (dwarf_sections_begin(sections))
		return false;
	while (!dwarf_get_units(sections->dwarf, unit, &unit, NULL, &type, &request->unit->die,
				NULL)) {
		uint64_t id;

		if (type == DW_UT_split_compile &&
		    !dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) &&
		    id == request->id)
			return true;
	}
	fail("it belongs to another build");
	return false;
}

static bool open_object(struct image *candidate, void *context)
{
	const struct request *request = context;

	dwarf_sections_free(&request->unit->sections);
	return !dwarf_sections_read(&request->unit->sections, candidate, true) &&
	       begin_unit(request);
}

/* Its units are checked one by one, each against its skeleton's id. */
static bool open_package(struct image *candidate, void *context)
{
	struct dwarf_package *package = context;

	dwarf_package_free(package);
	if (dwarf_sections_read(&package->sections, candidate, true))
		return false;
	package->index =
		image_unpacked_section(candidate, ".debug_cu_index", &package->unpacked_index);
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

static bool take_from_package(const struct dwarf_package *package, const struct request *request)
{
	struct cursor *bytes = request->unit->sections.bytes;
	struct cursor index = package->index;
	uint16_t version = (uint16_t)cursor_le32(&index);
	uint64_t row_size = cursor_le32(&index) * sizeof(uint32_t);
	uint64_t row_count = cursor_le32(&index);
	uint64_t row = find_row(&index, cursor_le32(&index), request->id);
	struct cursor offsets = cursor_from(index, row * row_size);
	struct cursor sizes = cursor_from(index, (row_count + row) * row_size);
	struct cursor columns = cursor_split(&index, row_size);

	if (!row)
		return false;
	bytes[DWARF_STR] = package->sections.bytes[DWARF_STR];
	while (cursor_left(&columns)) {
		int section = section_of_column(cursor_le32(&columns), version);
		uint32_t offset = cursor_le32(&offsets);
		uint32_t size = cursor_le32(&sizes);

		if (section >= 0) {
			struct cursor rest = cursor_from(package->sections.bytes[section], offset);

			bytes[section] = cursor_split(&rest, size);
		}
	}
	return begin_unit(request);
}

static bool find_file(struct origin *origin, const char *path, debug_file_test *test, void *context)
{
	CLEANUP(debug_file_free)
	struct debug_file file = debug_file_find_by_name(origin, path, test, context);

	return file.image != NULL;
}

static char *object_path(Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	const char *name =
		dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute)
					 ?: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));

	if (!name || !directory || name[0] == '/')
		return xstrdup(name ?: "a .dwo file");
	return xasprintf("%s/%s", directory, name);
}

struct split_unit *split_unit_create(struct origin *origin, const struct dwarf_sections *program,
				     struct dwarf_package *package, Dwarf_Die *skeleton)
{
	struct request request = { .program = program, .skeleton = skeleton };
	AUTO_FREE char *path = object_path(skeleton);

	request.unit = xcalloc(1, sizeof(*request.unit));
	dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &request.id, NULL, NULL);
	if (!package->searched) {
		AUTO_FREE char *package_path = xasprintf("%s.dwp", origin->path);

		find_file(origin, package_path, open_package, package);
		package->searched = true;
	}
	if (take_from_package(package, &request) || find_file(origin, path, open_object, &request))
		return request.unit;
	split_unit_destroy(request.unit);
	return NULL;
}

void split_unit_destroy(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_sections_free(&unit->sections);
	free(unit);
}
