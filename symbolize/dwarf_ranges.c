#include "symbolize/dwarf_ranges.h"

#include <dwarf.h>

struct collector {
	const struct dwarf_unit *unit;
	struct range_map *map;
	uint64_t value;
	uint64_t base;
	uint64_t first;
};

static void collect(struct collector *collector, uint64_t start, uint64_t end)
{
	if (!dwarf_is_code(collector->unit->file->context, start, end))
		return;
	collector->first = collector->first ?: start;
	range_map_add(collector->map, start, end, collector->value);
}

/* Each reads one item of a list, and returns false at its end. */
static bool read_old_item(struct collector *collector, struct cursor *in)
{
	size_t size = collector->unit->format.address_size;
	uint64_t start = dwarf_read_number(in, size);
	uint64_t end = dwarf_read_number(in, size);

	if (start == (size == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX))
		collector->base = end;
	else if (!in->failed)
		collect(collector, collector->base + start, collector->base + end);
	return start || end;
}

static uint64_t read_address(const struct collector *collector, struct cursor *in, bool is_indexed)
{
	return is_indexed ? dwarf_indexed_address(collector->unit, cursor_uleb(in))
			  : dwarf_read_number(in, collector->unit->format.address_size);
}

static bool read_item(struct collector *collector, struct cursor *in)
{
	uint8_t kind = cursor_u8(in);
	bool is_indexed = kind <= DW_RLE_startx_length;
	uint64_t start, end;

	switch (kind) {
	case DW_RLE_base_address:
	case DW_RLE_base_addressx:
		collector->base = read_address(collector, in, is_indexed);
		return true;
	case DW_RLE_offset_pair:
		start = collector->base + cursor_uleb(in);
		end = collector->base + cursor_uleb(in);
		break;
	case DW_RLE_start_end:
	case DW_RLE_startx_endx:
		start = read_address(collector, in, is_indexed);
		end = read_address(collector, in, is_indexed);
		break;
	case DW_RLE_start_length:
	case DW_RLE_startx_length:
		start = read_address(collector, in, is_indexed);
		end = start + cursor_uleb(in);
		break;
	default:
		return false;
	}
	if (!in->failed)
		collect(collector, start, end);
	return true;
}

static struct section_reader find_list(const struct dwarf_unit *unit, uint16_t form, uint64_t value)
{
	const struct dwarf_unit *skeleton = unit->skeleton;

	if (unit->format.version < 5 && skeleton)
		return section_reader_at(&skeleton->file->sections[DWARF_RANGES],
					 skeleton->bases[DWARF_RANGES] + value);
	if (unit->format.version < 5)
		return section_reader_at(&unit->file->sections[DWARF_RANGES], value);
	if (form == DW_FORM_rnglistx) {
		uint64_t base = unit->bases[DWARF_RNGLISTS];

		value = base +
			dwarf_table_entry(unit, DWARF_RNGLISTS, value, DWARF_NO_OFFSET - base);
	}
	return section_reader_at(&unit->file->sections[DWARF_RNGLISTS], value);
}

static void read_list(struct collector *collector, struct section_reader reader)
{
	struct dwarf_context *context = collector->unit->file->context;
	bool is_old = collector->unit->format.version < 5;

	while ((is_old ? read_old_item : read_item)(collector, section_reader_next(&reader))) {
		context->work++;
		if (dwarf_check_limits(context, range_map_memory(collector->map)))
			return;
	}
}

uint64_t dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
			  struct range_map *map, uint64_t value)
{
	struct collector collector = { unit, map, value, unit->base_address, 0 };

	if (entry->forms[FIELD_RANGES]) {
		read_list(&collector,
			  find_list(unit, entry->forms[FIELD_RANGES], entry->values[FIELD_RANGES]));
	} else if (entry->forms[FIELD_HIGH_PC]) {
		uint64_t start = dwarf_entry_address(unit, entry, FIELD_LOW_PC);

		collect(&collector, start,
			dwarf_form_is_address(entry->forms[FIELD_HIGH_PC])
				? dwarf_entry_address(unit, entry, FIELD_HIGH_PC)
				: start + entry->values[FIELD_HIGH_PC]);
	}
	return collector.first;
}
