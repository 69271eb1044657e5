#include "symbolize/dwarf_file.h"

#include <dwarf.h>
#include <elf.h>

#include "symbolize/dwarf_abbreviations.h"

static const char *const section_names[DWARF_SECTION_COUNT] = {
	[DWARF_INFO] = ".debug_info",	      [DWARF_ABBREV] = ".debug_abbrev",
	[DWARF_LINE] = ".debug_line",	      [DWARF_STR] = ".debug_str",
	[DWARF_LINE_STR] = ".debug_line_str", [DWARF_STR_OFFSETS] = ".debug_str_offsets",
	[DWARF_ADDR] = ".debug_addr",	      [DWARF_RANGES] = ".debug_ranges",
	[DWARF_RNGLISTS] = ".debug_rnglists",
};

enum {
	MAX_UNITS = 1 << 18,
	/* An honest file has a byte or so for each step that reading it takes. */
	WORK_PER_BYTE = 16,
	WORK_PER_FILE = 1 << 20,
	/* Shares of the memory for names. */
	SECTION_SHARE = 16,
	STRINGS_SHARE = 4,
};

int dwarf_check_limits(struct dwarf_context *context, size_t memory)
{
	if (context->work > context->work_left)
		return fail("it takes more work to read than its size allows");
	context->is_out_of_memory = memory > context->memory / 2;
	if (context->is_out_of_memory)
		return fail("a unit is too large for --max-memory; raise that");
	return 0;
}

bool image_has_dwarf(const struct image *image)
{
	struct section_header section;

	return (image_find_section(image, ".debug_info", &section) ||
		image_find_section(image, ".zdebug_info", &section)) &&
	       section.type != SHT_NOBITS && section.size;
}

struct dwarf_file *dwarf_file_create(struct image *image, struct dwarf_context *context,
				     bool is_split)
{
	struct dwarf_file *file = xcalloc(1, sizeof(*file));

	file->image = image_ref(image);
	file->context = context;
	file->abbreviations = dwarf_abbreviations_create(&file->sections[DWARF_ABBREV], context);
	context->work_left += WORK_PER_FILE;
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		AUTO_FREE char *name = xasprintf("%s%s", section_names[i], is_split ? ".dwo" : "");
		size_t memory = context->memory / (i == DWARF_STR ? STRINGS_SHARE : SECTION_SHARE);

		if (section_open(&file->sections[i], image, name, memory, i == DWARF_STR,
				 &context->work)) {
			fail("%s is unusable: %s", name, error_message());
			dwarf_file_destroy(file);
			return NULL;
		}
		context->work_left += (int64_t)file->sections[i].size * WORK_PER_BYTE;
		context->free_work += packed_stream_rewinding_work(file->sections[i].stream);
	}
	return file;
}

void dwarf_file_destroy(struct dwarf_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		section_close(&file->sections[i]);
	dwarf_abbreviations_destroy(file->abbreviations);
	vec_free(&file->units);
	image_unref(file->image);
	free(file);
}

size_t dwarf_file_memory(const struct dwarf_file *file)
{
	if (!file)
		return 0;

	size_t size = sizeof(*file) + file->units.capacity * sizeof(struct dwarf_unit) +
		      dwarf_abbreviations_memory(file->abbreviations);

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		size += section_memory(&file->sections[i]);
	return size;
}

void dwarf_enter(struct section_reader *reader, struct dwarf_format *format)
{
	struct cursor *in = section_reader_next(reader);
	uint32_t length = cursor_le32(in);

	format->offset_size = length == UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
	section_reader_limit(reader, length == UINT32_MAX ? cursor_le64(in) : length);

	uint16_t version = cursor_le16(in);

	if (version < 2 || version > 5)
		cursor_fail(in);
	format->version = (uint8_t)version;
}

int dwarf_unit_read_header(struct dwarf_unit *unit, struct dwarf_file *file, uint64_t offset)
{
	struct section_reader reader = section_reader_at(&file->sections[DWARF_INFO], offset);
	struct dwarf_format *format = &unit->format;
	struct cursor *in = &reader.in;

	*unit = (struct dwarf_unit){ .file = file, .offset = offset, .type = DW_UT_compile };
	dwarf_enter(&reader, format);
	if (format->version >= 5) {
		unit->type = cursor_u8(in);
		format->address_size = cursor_u8(in);
	}
	unit->bases[DWARF_ABBREV] = dwarf_read_number(in, format->offset_size);
	unit->bases[DWARF_LINE] = DWARF_NO_OFFSET;
	if (format->version < 5)
		format->address_size = cursor_u8(in);
	else if (unit->type != DW_UT_compile && unit->type != DW_UT_partial)
		unit->id = cursor_le64(in);
	if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
		cursor_take(in, format->offset_size);
	unit->root_offset = section_reader_offset(&reader);
	unit->end = reader.end;
	if (in->failed || (format->address_size != 4 && format->address_size != 8))
		return fail("a unit's header is corrupt");
	return 0;
}

static uint64_t end_of_units(const struct dwarf_file *file)
{
	return file->units.count ? vec_last(&file->units)->end : 0;
}

bool dwarf_file_has_more_units(const struct dwarf_file *file)
{
	return end_of_units(file) < file->sections[DWARF_INFO].size;
}

struct dwarf_unit *dwarf_file_add_unit(struct dwarf_file *file)
{
	struct dwarf_unit unit;

	if (file->units.count == MAX_UNITS) {
		fail("it has more than %d units", MAX_UNITS);
		return NULL;
	}
	if (dwarf_unit_read_header(&unit, file, end_of_units(file)))
		return NULL;
	vec_push(&file->units, unit);
	return vec_last(&file->units);
}

static int compare_offset(const void *key, const void *item)
{
	uint64_t offset = *(const uint64_t *)key;
	const struct dwarf_unit *unit = item;

	return offset < unit->offset ? -1 : offset >= unit->end;
}

struct dwarf_unit *dwarf_unit_of(struct dwarf_unit *from, dwarf_reference reference)
{
	const struct dwarf_file *file =
		reference & DWARF_IN_SUPPLEMENT ? from->file->supplement : from->file;
	uint64_t offset = reference & ~DWARF_IN_SUPPLEMENT;

	if (file == from->file && !compare_offset(&offset, from))
		return from;
	if (!reference || !file || !file->units.count)
		return NULL;
	return bsearch(&offset, file->units.items, file->units.count, sizeof(struct dwarf_unit),
		       compare_offset);
}
