#pragma once

#include <stdbool.h>

/* Back-references let a short symbol stand for a name of any length, so names are cut here. */
#define MAX_NAME_LENGTH 4096

/* True for a C++ or Rust symbol. */
bool is_mangled(const char *symbol);

/*
 * The name that a programmer knows a symbol by, for the caller to free. C++ and Rust names are
 * demangled, without parameters or hash. Versions and the suffixes of the compiler's clones
 * (".cold", ".isra.0") are dropped, so that all parts of a function have one name.
 */
char *readable_name(const char *symbol);
