#include "symbolize/dwarf_abbreviations.h"

#include <dwarf.h>

#include "user/base/intmap.h"

enum {
	/* Abbreviations and their attributes together. A large C++ unit has a few thousand. */
	MAX_TABLE_SIZE = 1 << 17
};

struct dwarf_abbreviations {
	struct dwarf_context *context;
	uint64_t offset;
	struct dwarf_format format;
	struct section_reader rest;
	VEC(struct dwarf_abbreviation) list;
	VEC(struct dwarf_attribute) attributes;
	struct intmap
		out_of_order; /* Compilers count from one. Other codes, to a place plus one. */
};

struct dwarf_abbreviations *dwarf_abbreviations_create(struct section *section,
						       struct dwarf_context *context)
{
	struct dwarf_abbreviations *table = xcalloc(1, sizeof(*table));

	table->context = context;
	table->rest.section = section;
	return table;
}

void dwarf_abbreviations_destroy(struct dwarf_abbreviations *table)
{
	if (!table)
		return;
	vec_free(&table->list);
	vec_free(&table->attributes);
	intmap_free(&table->out_of_order);
	free(table);
}

size_t dwarf_abbreviations_memory(const struct dwarf_abbreviations *table)
{
	return sizeof(*table) + table->list.capacity * sizeof(struct dwarf_abbreviation) +
	       table->attributes.capacity * sizeof(struct dwarf_attribute) +
	       table->out_of_order.capacity * sizeof(struct intmap_entry);
}

void dwarf_abbreviations_select(struct dwarf_abbreviations *table, const struct dwarf_unit *unit)
{
	if (table->offset == unit->bases[DWARF_ABBREV] &&
	    !memcmp(&table->format, &unit->format, sizeof(table->format)))
		return;
	table->offset = unit->bases[DWARF_ABBREV];
	table->format = unit->format;
	table->rest = section_reader_at(table->rest.section, table->offset);
	table->list.count = table->attributes.count = 0;
	intmap_free(&table->out_of_order);
}

int dwarf_form_size(uint64_t form, struct dwarf_format format)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return 8;
	case DW_FORM_data16:
		return 16;
	case DW_FORM_addr:
		return format.address_size;
	case DW_FORM_ref_addr:
		return format.version == 2 ? format.address_size : format.offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return format.offset_size;
	default:
		return DWARF_VARIABLE_SIZE;
	}
}

static enum dwarf_role role_of(uint64_t tag)
{
	static const uint8_t roles[] = {
		[DW_TAG_compile_unit] = ROLE_UNIT,
		[DW_TAG_partial_unit] = ROLE_UNIT,
		[DW_TAG_skeleton_unit] = ROLE_UNIT,
		[DW_TAG_subprogram] = ROLE_FUNCTION,
		[DW_TAG_inlined_subroutine] = ROLE_INLINED_CALL,
		[DW_TAG_lexical_block] = ROLE_BLOCK,
		[DW_TAG_namespace] = ROLE_NAMESPACE,
		[DW_TAG_class_type] = ROLE_TYPE,
		[DW_TAG_structure_type] = ROLE_TYPE,
		[DW_TAG_union_type] = ROLE_TYPE,
		[DW_TAG_enumeration_type] = ROLE_TYPE,
	};

	return tag < ARRAY_SIZE(roles) ? roles[tag] : ROLE_NONE;
}

static enum dwarf_field field_of(uint64_t name)
{
	static const uint8_t standard[] = {
		[DW_AT_name] = FIELD_NAME,
		[DW_AT_linkage_name] = FIELD_SYMBOL,
		[DW_AT_abstract_origin] = FIELD_ORIGIN,
		[DW_AT_specification] = FIELD_SPECIFICATION,
		[DW_AT_external] = FIELD_EXTERNAL,
		[DW_AT_low_pc] = FIELD_LOW_PC,
		[DW_AT_high_pc] = FIELD_HIGH_PC,
		[DW_AT_ranges] = FIELD_RANGES,
		[DW_AT_call_file] = FIELD_CALL_FILE,
		[DW_AT_call_line] = FIELD_CALL_LINE,
		[DW_AT_call_column] = FIELD_CALL_COLUMN,
		[DW_AT_language] = FIELD_LANGUAGE,
		[DW_AT_comp_dir] = FIELD_DIRECTORY,
		[DW_AT_stmt_list] = FIELD_LINES,
		[DW_AT_dwo_name] = FIELD_SPLIT_NAME,
		[DW_AT_addr_base] = FIELD_ADDR_BASE,
		[DW_AT_str_offsets_base] = FIELD_STR_OFFSETS_BASE,
		[DW_AT_rnglists_base] = FIELD_RNGLISTS_BASE,
	};

	switch (name) {
	case DW_AT_MIPS_linkage_name:
		return FIELD_SYMBOL;
	case DW_AT_GNU_dwo_name:
		return FIELD_SPLIT_NAME;
	case DW_AT_GNU_dwo_id:
		return FIELD_SPLIT_ID;
	case DW_AT_GNU_addr_base:
		return FIELD_ADDR_BASE;
	case DW_AT_GNU_ranges_base:
		return FIELD_RANGES_BASE;
	default:
		return name < ARRAY_SIZE(standard) ? standard[name] : FIELD_IGNORED;
	}
}

static bool is_full(const struct dwarf_abbreviations *table)
{
	return table->list.count + table->attributes.count >= MAX_TABLE_SIZE;
}

static void read_attributes(struct dwarf_abbreviations *table, struct dwarf_abbreviation *owner)
{
	while (!is_full(table)) {
		struct cursor *in = section_reader_next(&table->rest);
		uint64_t name = cursor_uleb(in);
		uint16_t form = (uint16_t)cursor_uleb(in);
		int size = dwarf_form_size(form, table->format);

		table->context->work++;
		if (!name && !form)
			return;
		vec_push(&table->attributes, { form == DW_FORM_implicit_const ? cursor_sleb(in) : 0,
					       form, field_of(name), (int8_t)size });
		owner->attribute_count++;
		owner->size =
			owner->size < 0 || size < 0 ? DWARF_VARIABLE_SIZE : owner->size + size;
	}
	cursor_fail(&table->rest.in);
}

static bool read_abbreviation(struct dwarf_abbreviations *table)
{
	struct cursor *in = section_reader_next(&table->rest);
	struct dwarf_abbreviation added = { .code = cursor_uleb(in),
					    .first_attribute = (uint32_t)table->attributes.count };

	if (!added.code)
		cursor_fail(in);
	added.role = role_of(cursor_uleb(in));
	added.has_children = cursor_u8(in);
	read_attributes(table, &added);
	if (in->failed)
		return false;
	vec_push(&table->list, added);
	if (added.code != table->list.count)
		intmap_put(&table->out_of_order, added.code, table->list.count);
	return true;
}

const struct dwarf_abbreviation *dwarf_abbreviations_find(struct dwarf_abbreviations *table,
							  uint64_t code,
							  const struct dwarf_attribute **attributes)
{
	do {
		bool is_in_order =
			code - 1 < table->list.count && table->list.items[code - 1].code == code;
		size_t place = is_in_order ? code : intmap_get(&table->out_of_order, code);

		if (place) {
			const struct dwarf_abbreviation *found = &table->list.items[place - 1];

			if (found->attribute_count)
				*attributes = &table->attributes.items[found->first_attribute];
			return found;
		}
	} while (read_abbreviation(table));
	if (is_full(table))
		fail("a table has more than %d abbreviations and attributes", MAX_TABLE_SIZE);
	else
		fail("an entry has no abbreviation");
	return NULL;
}
