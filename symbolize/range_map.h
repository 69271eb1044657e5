/*
 * From an address to a value, built from ranges that may overlap. Where they do, the greatest
 * value wins: the newest line of a perf map, the deepest of nested scopes. All zeroes is empty.
 */
#pragma once

#include <stdint.h>

#include "user/base/vec.h"

struct range {
	uint64_t start;
	uint64_t end;
	uint64_t value;
};

struct range_map {
	VEC(struct range) ranges;
};

void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint64_t value);
/* Sorts the ranges and cuts away what is hidden. Needed between an addition and a search. */
void range_map_finish(struct range_map *map);
const struct range *range_map_find(const struct range_map *map, uint64_t address);
size_t range_map_memory(const struct range_map *map);
void range_map_free(struct range_map *map);
