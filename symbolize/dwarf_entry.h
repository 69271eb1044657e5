/* The entries of a unit, in the order of the file, and the meaning of their values. */
#pragma once

#include "symbolize/dwarf_abbreviations.h"

struct dwarf_entry {
	uint64_t offset;
	enum dwarf_role role;
	bool ends_siblings; /* It is the null entry. */
	bool has_children;
	/* Only for an entry with a role. A field that it lacks has no form. */
	uint16_t forms[FIELD_COUNT];
	uint64_t values[FIELD_COUNT];
};

/* Starts at the root. Only one unit of a file is read at a time. */
struct section_reader dwarf_entries_of(const struct dwarf_unit *unit);
int dwarf_entry_read(const struct dwarf_unit *unit, struct section_reader *reader,
		     struct dwarf_entry *entry);
/* Reads the root, and completes the unit with what it says. */
int dwarf_unit_read_root(struct dwarf_unit *unit, struct dwarf_entry *root);

/* A number, or the offset of a string that stands in place. An indirect `*form` is resolved. */
uint64_t dwarf_read_value(struct section_reader *reader, struct dwarf_format format,
			  uint16_t *form);

static inline uint64_t dwarf_entry_number(const struct dwarf_entry *entry, enum dwarf_field field,
					  uint64_t otherwise)
{
	return entry->forms[field] ? entry->values[field] : otherwise;
}

/* Each gives zero if the field is missing or of another kind. */
dwarf_string dwarf_entry_string(const struct dwarf_entry *entry, enum dwarf_field field);
dwarf_reference dwarf_entry_reference(const struct dwarf_unit *unit,
				      const struct dwarf_entry *entry, enum dwarf_field field);
uint64_t dwarf_entry_address(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
			     enum dwarf_field field);

bool dwarf_form_is_address(uint16_t form);
uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index);
/* An entry of a table of addresses or offsets. */
uint64_t dwarf_table_entry(const struct dwarf_unit *unit, enum dwarf_section section,
			   uint64_t index, uint64_t otherwise);

/* `section` is the one from which the value was read. */
dwarf_string dwarf_string_from(uint16_t form, uint64_t value, enum dwarf_section section);
/* A copy of the first MAX_NAME_LENGTH bytes, for the caller to free. NULL if there are none. */
char *dwarf_string_read(const struct dwarf_unit *unit, dwarf_string string);
