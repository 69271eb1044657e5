/* Functions, inlined calls and lines from DWARF. */
#pragma once

#include "symbolize/debug_file.h"
#include "symbolize/frame_list.h"

/* The DWARF in `file`, for the code of `image`. NULL, with a note, if it cannot be read. */
struct dwarf_source *dwarf_source_create(struct origin *origin, const struct debug_file *file,
					 const struct image *image);
void dwarf_source_destroy(struct dwarf_source *source);
size_t dwarf_source_memory(const struct dwarf_source *source);
/* True if one of its files was cut short while it was mapped. */
bool dwarf_source_is_damaged(const struct dwarf_source *source);

/*
 * Adds the frames at `address` to the empty `list`. A frame's name is NULL where DWARF has none.
 * Returns the address at which the outermost frame's function begins, or zero.
 */
uint64_t dwarf_source_lookup(struct dwarf_source *source, uint64_t address,
			     struct frame_list *list);
