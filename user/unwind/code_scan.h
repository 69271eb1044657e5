/* Rules for code that has no unwind data, worked out from its instructions. */
#pragma once

#include "symbolize/image.h"
#include "user/unwind/rows.h"

enum {
	LARGEST_SCANNED_SPAN = 2 << 20
};

/* `entry` is the program's entry point. Returns the number of bytes that were given a rule. */
size_t code_scan_add_rows(struct image_span code, uint64_t entry, struct rows *rows);
