#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Moves to the entry that this one is an instance or the definition of, if there is one. */
bool dwarf_follow_origin(Dwarf_Die *die);

/*
 * The full name of a function or an inlined call, for the caller to free; NULL if it has none.
 * `language` is the DW_LANG value of the unit that holds its code.
 */
char *dwarf_function_name(Dwarf_Die *function, int language);
