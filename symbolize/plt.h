/*
 * Names for the stubs through which calls to other files go. Linkers lay them out in many ways,
 * so a stub is decoded: it jumps through a slot, and the slot's relocation names the function.
 */
#pragma once

#include "symbolize/image.h"

struct plt_target {
	const char *symbol; /* NULL if the function is chosen at run time, by `resolver`. */
	uint64_t resolver;
};

/* All the stubs lie within it, which spares most addresses a search of the sections. */
struct plt_extent {
	uint64_t start;
	uint64_t end;
};

struct plt_extent plt_find_extent(const struct image *image);
bool plt_holds(const struct image *image, struct plt_extent extent, uint64_t address);
/* False for the code that all the stubs share. */
bool plt_find_target(const struct image *image, uint64_t address, struct plt_target *target);
