/* Names of JIT-compiled code, from the /tmp/perf-PID.map that a runtime writes as it runs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "symbolize/root.h"

/*
 * `pid` is the number that the process has in its own namespace. The map need not exist yet. One
 * that belongs to neither `uid` nor root, or that was last written before `started_ns` (Unix
 * time) and so is left over from an earlier process, is ignored.
 */
struct perf_map *perf_map_create(struct root *root, uint32_t pid, uint32_t uid,
				 uint64_t started_ns);
void perf_map_destroy(struct perf_map *map);

/* Reads what was added since the last call. True if any name may have changed. */
bool perf_map_refresh(struct perf_map *map);
bool perf_map_exists(const struct perf_map *map);

/* The newest name given to `address`, or NULL. Valid until the next look-up. */
const char *perf_map_lookup(struct perf_map *map, uint64_t address);
