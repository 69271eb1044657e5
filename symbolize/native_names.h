/* Names from the toolchain's usual sources: DWARF and ELF symbols, in the image or a debug file. */
#pragma once

#include "symbolize/frame_list.h"
#include "symbolize/origin.h"

/* `origin` and `image` must outlive the result. */
struct native_names *native_names_create(struct origin *origin, struct image *image,
					 bool is_from_ghc);
void native_names_destroy(struct native_names *names);
size_t native_names_memory(const struct native_names *names);

/* Adds the frames at `address` to the empty `list`: none if the function has no certain name. */
void native_names_lookup(struct native_names *names, uint64_t address, struct frame_list *list);

bool native_names_have_lines(const struct native_names *names);
/* False if only the exported functions have names. */
bool native_names_are_complete(const struct native_names *names);
const char *native_names_source(const struct native_names *names);
