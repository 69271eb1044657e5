/* Gathers a file's rules from each source in turn: Go's table, CFI, then the code itself. */
#pragma once

#include "symbolize/image.h"
#include "user/unwind/rows.h"

/* Bytes of code, by where their rules came from. */
struct rule_sources {
	uint64_t eh_frame;
	uint64_t debug_frame;
	uint64_t go_table;
	uint64_t instructions;
	uint64_t frame_pointers;
	uint64_t haskell; /* It keeps its frames on a stack of its own. */
	uint64_t none;
};

void sources_add_rows(const struct image *image, struct rows *rows, struct rule_sources *sources);
