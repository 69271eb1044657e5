/* Where an image came from, for finding the files that go with it and reporting on them. */
#pragma once

#include "symbolize/symbolize.h"

struct origin {
	const struct symbolizer_options *options;
	struct debuginfod *debuginfod;
	struct dwarf_cache *dwarf_cache;
	struct root *host;
	struct root *root; /* NULL if it is gone. */
	char *path;
	char *first_note;
};

/* Says why this file's names are poor. Only the first note reaches the user. */
PRINTF_LIKE(2) void origin_note(struct origin *origin, const char *format, ...);
