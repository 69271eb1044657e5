/* The layouts of a unit's entries. One table is held at a time, and read only as far as needed. */
#pragma once

#include "symbolize/dwarf_file.h"

/* The attributes that names depend on. */
enum dwarf_field {
	FIELD_IGNORED,
	FIELD_NAME,
	FIELD_SYMBOL,
	FIELD_ORIGIN,
	FIELD_SPECIFICATION,
	FIELD_EXTERNAL,
	FIELD_LOW_PC,
	FIELD_HIGH_PC,
	FIELD_RANGES,
	FIELD_CALL_FILE,
	FIELD_CALL_LINE,
	FIELD_CALL_COLUMN,
	FIELD_LANGUAGE,
	FIELD_DIRECTORY,
	FIELD_LINES,
	FIELD_SPLIT_NAME,
	FIELD_SPLIT_ID,
	FIELD_ADDR_BASE,
	FIELD_STR_OFFSETS_BASE,
	FIELD_RANGES_BASE,
	FIELD_RNGLISTS_BASE,
	FIELD_COUNT,
};

/* What an entry's tag means for names. */
enum dwarf_role {
	ROLE_NONE,
	ROLE_UNIT,
	ROLE_FUNCTION,
	ROLE_INLINED_CALL,
	ROLE_BLOCK,
	ROLE_NAMESPACE,
	ROLE_TYPE,
};

#define DWARF_VARIABLE_SIZE (-1)

struct dwarf_attribute {
	int64_t implicit_value;
	uint16_t form;
	uint8_t field;
	int8_t size;
};

struct dwarf_abbreviation {
	uint64_t code;
	uint32_t first_attribute;
	uint32_t attribute_count;
	int32_t size;
	uint8_t role;
	bool has_children;
};

struct dwarf_abbreviations *dwarf_abbreviations_create(struct section *section,
						       struct dwarf_context *context);
void dwarf_abbreviations_destroy(struct dwarf_abbreviations *table);
size_t dwarf_abbreviations_memory(const struct dwarf_abbreviations *table);

void dwarf_abbreviations_select(struct dwarf_abbreviations *table, const struct dwarf_unit *unit);
/* Both results are valid until the next call. NULL on failure. */
const struct dwarf_abbreviation *
dwarf_abbreviations_find(struct dwarf_abbreviations *table, uint64_t code,
			 const struct dwarf_attribute **attributes);

/* Or DWARF_VARIABLE_SIZE, which an unknown form has too. */
int dwarf_form_size(uint64_t form, struct dwarf_format format);
