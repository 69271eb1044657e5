#pragma once

/*
 * The name that a programmer knows a symbol by, for the caller to free. C++ and Rust names are
 * demangled, without parameters or hash. Versions and the suffixes of the compiler's clones
 * (".cold", ".isra.0") are dropped, so that all parts of a function have one name.
 */
char *readable_name(const char *symbol);
