/* What GHC's output looks like from outside. */
#pragma once

#include "symbolize/image.h"

/*
 * True for a program or library that GHC linked, stripped or not. Most files are ruled out by their
 * dynamic segment; a static program costs a search of its read-only data.
 */
bool image_is_from_ghc(const struct image *image);

/*
 * "Module:name" for a symbol of the form [unit_]Module_name_info, for the caller to free; NULL
 * for any other. `source_name`, if not NULL, takes the place of the compiler's name.
 */
char *haskell_name(const char *symbol, const char *source_name);
