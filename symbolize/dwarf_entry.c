#include "symbolize/dwarf_entry.h"

#include <dwarf.h>
#include <sys/param.h>

#include "symbolize/demangle.h"

/* A dwarf_string has its section, plus one, above its offset. */
enum {
	STRING_OFFSET_BITS = 56,
	SUPPLEMENT_STRINGS = DWARF_SECTION_COUNT,
};

static uint64_t read_variable_value(struct section_reader *reader, uint16_t form)
{
	struct cursor *in = &reader->in;
	uint64_t offset = section_reader_offset(reader);

	switch (form) {
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_str_index:
	case DW_FORM_GNU_addr_index:
		return cursor_uleb(in);
	case DW_FORM_sdata:
		return (uint64_t)cursor_sleb(in);
	case DW_FORM_string:
		section_reader_skip_string(reader);
		return offset;
	case DW_FORM_block:
	case DW_FORM_exprloc:
		section_reader_skip(reader, cursor_uleb(in));
		return 0;
	case DW_FORM_block1:
		section_reader_skip(reader, cursor_u8(in));
		return 0;
	case DW_FORM_block2:
		section_reader_skip(reader, cursor_le16(in));
		return 0;
	case DW_FORM_block4:
		section_reader_skip(reader, cursor_le32(in));
		return 0;
	default:
		cursor_fail(in);
		return 0;
	}
}

uint64_t dwarf_read_value(struct section_reader *reader, struct dwarf_format format, uint16_t *form)
{
	struct cursor *in = section_reader_next(reader);

	if (*form == DW_FORM_indirect)
		*form = (uint16_t)cursor_uleb(in);

	int size = dwarf_form_size(*form, format);

	return size < 0 ? read_variable_value(reader, *form) : dwarf_read_number(in, (size_t)size);
}

struct section_reader dwarf_entries_of(const struct dwarf_unit *unit)
{
	struct section_reader reader =
		section_reader_at(&unit->file->sections[DWARF_INFO], unit->root_offset);

	dwarf_abbreviations_select(unit->file->abbreviations, unit);
	section_reader_limit(&reader, unit->end - unit->root_offset);
	return reader;
}

static void read_fields(const struct dwarf_unit *unit, struct section_reader *reader,
			const struct dwarf_attribute *attribute, size_t count,
			struct dwarf_entry *entry)
{
	unit->file->context->work += (int64_t)count;
	memset(entry->forms, 0, sizeof(entry->forms));
	for (; count--; attribute++) {
		uint16_t *form = &entry->forms[attribute->field];
		uint64_t *value = &entry->values[attribute->field];

		*form = attribute->form;
		if (attribute->size < 0)
			*value = dwarf_read_value(reader, unit->format, form);
		else if (!attribute->size)
			*value = (uint64_t)attribute->implicit_value;
		else if (attribute->field == FIELD_IGNORED)
			section_reader_skip(reader, (size_t)attribute->size);
		else
			*value = dwarf_read_number(section_reader_next(reader),
						   (size_t)attribute->size);
	}
}

int dwarf_entry_read(const struct dwarf_unit *unit, struct section_reader *reader,
		     struct dwarf_entry *entry)
{
	entry->offset = section_reader_offset(reader);
	entry->role = ROLE_NONE;
	entry->has_children = false;

	uint64_t code = cursor_uleb(section_reader_next(reader));

	entry->ends_siblings = !code;
	if (code) {
		const struct dwarf_attribute *attributes = NULL;
		const struct dwarf_abbreviation *layout =
			dwarf_abbreviations_find(unit->file->abbreviations, code, &attributes);

		if (!layout)
			return -1;
		entry->role = layout->role;
		entry->has_children = layout->has_children;
		if (layout->role == ROLE_NONE && layout->size >= 0)
			section_reader_skip(reader, (uint64_t)layout->size);
		else
			read_fields(unit, reader, attributes, layout->attribute_count, entry);
	}
	return reader->in.failed ? fail("an entry is corrupt") : 0;
}

int dwarf_unit_read_root(struct dwarf_unit *unit, struct dwarf_entry *root)
{
	static const struct {
		enum dwarf_section section;
		enum dwarf_field field;
	} bases[] = {
		{ DWARF_LINE, FIELD_LINES },
		{ DWARF_ADDR, FIELD_ADDR_BASE },
		{ DWARF_STR_OFFSETS, FIELD_STR_OFFSETS_BASE },
		{ DWARF_RANGES, FIELD_RANGES_BASE },
		{ DWARF_RNGLISTS, FIELD_RNGLISTS_BASE },
	};
	struct section_reader reader = dwarf_entries_of(unit);

	if (dwarf_entry_read(unit, &reader, root))
		return -1;
	if (root->role != ROLE_UNIT)
		memset(root->forms, 0, sizeof(root->forms));
	for (size_t i = 0; i < ARRAY_SIZE(bases); i++)
		if (root->forms[bases[i].field])
			unit->bases[bases[i].section] = root->values[bases[i].field];
	unit->id = dwarf_entry_number(root, FIELD_SPLIT_ID, unit->id);
	unit->language = (uint16_t)dwarf_entry_number(root, FIELD_LANGUAGE, 0);
	unit->directory = dwarf_entry_string(root, FIELD_DIRECTORY);
	unit->split_name = dwarf_entry_string(root, FIELD_SPLIT_NAME);
	unit->base_address = unit->skeleton ? unit->skeleton->base_address
					    : dwarf_entry_address(unit, root, FIELD_LOW_PC);
	return 0;
}

dwarf_reference dwarf_entry_reference(const struct dwarf_unit *unit,
				      const struct dwarf_entry *entry, enum dwarf_field field)
{
	switch (entry->forms[field]) {
	case DW_FORM_ref1:
	case DW_FORM_ref2:
	case DW_FORM_ref4:
	case DW_FORM_ref8:
	case DW_FORM_ref_udata:
		return unit->offset + entry->values[field];
	case DW_FORM_ref_addr:
		return entry->values[field];
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
	case DW_FORM_GNU_ref_alt:
		return entry->values[field] | DWARF_IN_SUPPLEMENT;
	default:
		return 0;
	}
}

uint64_t dwarf_table_entry(const struct dwarf_unit *unit, enum dwarf_section section,
			   uint64_t index, uint64_t otherwise)
{
	size_t size = section == DWARF_ADDR ? unit->format.address_size : unit->format.offset_size;
	struct cursor in = section_view(&unit->file->sections[section],
					unit->bases[section] + index * size, size);

	return cursor_left(&in) >= size ? dwarf_read_number(&in, size) : otherwise;
}

uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
	return dwarf_table_entry(unit->skeleton ?: unit, DWARF_ADDR, index, 0);
}

bool dwarf_form_is_address(uint16_t form)
{
	return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t dwarf_entry_address(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
			     enum dwarf_field field)
{
	if (!dwarf_form_is_address(entry->forms[field]))
		return 0;
	return entry->forms[field] == DW_FORM_addr
		       ? entry->values[field]
		       : dwarf_indexed_address(unit, entry->values[field]);
}

static dwarf_string string_in(uint64_t section, uint64_t offset)
{
	return offset >> STRING_OFFSET_BITS ? 0 : (section + 1) << STRING_OFFSET_BITS | offset;
}

dwarf_string dwarf_string_from(uint16_t form, uint64_t value, enum dwarf_section section)
{
	switch (form) {
	case DW_FORM_string:
		return string_in(section, value);
	case DW_FORM_strp:
		return string_in(DWARF_STR, value);
	case DW_FORM_line_strp:
		return string_in(DWARF_LINE_STR, value);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return string_in(SUPPLEMENT_STRINGS, value);
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return string_in(DWARF_STR_OFFSETS, value);
	default:
		return 0;
	}
}

dwarf_string dwarf_entry_string(const struct dwarf_entry *entry, enum dwarf_field field)
{
	return entry->forms[field]
		       ? dwarf_string_from(entry->forms[field], entry->values[field], DWARF_INFO)
		       : 0;
}

char *dwarf_string_read(const struct dwarf_unit *unit, dwarf_string string)
{
	uint64_t section = (string >> STRING_OFFSET_BITS) - 1;
	uint64_t offset = string & ((UINT64_C(1) << STRING_OFFSET_BITS) - 1);
	struct dwarf_file *file =
		section == SUPPLEMENT_STRINGS ? unit->file->supplement : unit->file;

	if (!string || !file)
		return NULL;
	if (section == DWARF_STR_OFFSETS)
		offset = dwarf_table_entry(unit, DWARF_STR_OFFSETS, offset, DWARF_NO_OFFSET);
	if (section == DWARF_STR_OFFSETS || section == SUPPLEMENT_STRINGS)
		section = DWARF_STR;

	struct cursor in = section_view(&file->sections[section], offset, MAX_NAME_LENGTH);

	if (!cursor_left(&in) || !in.at[0])
		return NULL;
	return xstrndup((const char *)in.at, MIN(cursor_left(&in), MAX_NAME_LENGTH));
}
