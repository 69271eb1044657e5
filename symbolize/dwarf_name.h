#pragma once

#include "symbolize/dwarf_file.h"

/* The full name of a function with code in `unit`, for the caller to free; NULL if it has none. */
char *dwarf_function_name(struct dwarf_unit *unit, dwarf_reference function);
