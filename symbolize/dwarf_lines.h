/* One unit's line table. */
#pragma once

#include "symbolize/dwarf_scopes.h"

struct dwarf_row {
	uint32_t address; /* From the start of the code. */
	struct dwarf_position position;
};

struct dwarf_path {
	dwarf_string name;
	uint64_t directory;
};

typedef VEC(struct dwarf_path) dwarf_paths;

struct dwarf_lines {
	dwarf_paths directories;
	dwarf_paths files;
	VEC(struct dwarf_row) rows;
	struct range_map sequences; /* To the first row, above the number of rows. */
};

int dwarf_lines_read(struct dwarf_lines *lines, const struct dwarf_unit *unit);
void dwarf_lines_free(struct dwarf_lines *lines);
size_t dwarf_lines_memory(const struct dwarf_lines *lines);

/* Its file is DWARF_NO_FILE if no row covers the address. */
struct dwarf_position dwarf_lines_find(const struct dwarf_lines *lines,
				       const struct dwarf_unit *unit, uint64_t address);
/* For the caller to free; NULL if it is unknown. */
char *dwarf_lines_path(const struct dwarf_lines *lines, const struct dwarf_unit *unit,
		       uint16_t number);
