/* What can be told about the code that a process generates, from the files that it maps. */
#pragma once

#include "user/capture/mappings.h"

struct jit_runtime {
	const char *file;   /* How the name of its program or library starts. */
	const char *advice; /* For getting names. */
};

/* A known runtime, whose frames are linked by frame pointers; else NULL. */
const struct jit_runtime *jit_runtime_of(const mapping_list *mappings);
