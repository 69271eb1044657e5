/* All that names need from one unit's tree: its functions and inlined calls, and their scopes. */
#pragma once

#include "symbolize/dwarf_entry.h"
#include "symbolize/range_map.h"

#define DWARF_NONE UINT32_MAX

/* A function, whether or not it has code, or a namespace or type around one. */
struct dwarf_declaration {
	dwarf_reference origin; /* What it is an instance or the definition of. */
	dwarf_string name;
	dwarf_string symbol;
	uint32_t offset;      /* In the unit. */
	uint32_t parent : 27; /* Counted from one. */
	uint32_t role : 4;
	uint32_t is_external : 1;
};

struct dwarf_position {
	uint32_t line;
	uint16_t column;
	uint16_t file;
};

#define DWARF_NO_FILE UINT16_MAX

/* The code of a function, or of a call that was inlined. */
struct dwarf_scope {
	dwarf_reference function;
	uint32_t caller; /* The scope into which it was inlined, or DWARF_NONE. */
	union {
		struct dwarf_position call;
		uint64_t entry; /* If it has no caller. */
	};
};

struct dwarf_scopes {
	VEC(struct dwarf_declaration) declarations; /* By offset. */
	VEC(struct dwarf_scope) scopes;
	struct range_map by_address;
};

int dwarf_scopes_read(struct dwarf_scopes *scopes, const struct dwarf_unit *unit);
void dwarf_scopes_free(struct dwarf_scopes *scopes);
size_t dwarf_scopes_memory(const struct dwarf_scopes *scopes);

/* The innermost scope at `address`, or NULL. */
const struct dwarf_scope *dwarf_scopes_find(const struct dwarf_scopes *scopes, uint64_t address);
const struct dwarf_declaration *dwarf_scopes_declaration(const struct dwarf_scopes *scopes,
							 uint64_t offset_in_unit);
