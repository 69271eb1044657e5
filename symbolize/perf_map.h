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

/* The heap that the index holds. It is dropped if reading would take it past the limit. */
size_t perf_map_memory(const struct perf_map *map);
void perf_map_set_limit(struct perf_map *map, size_t memory);
/* The file stays open, so this costs no names even if it has been deleted. */
void perf_map_drop_index(struct perf_map *map);
bool perf_map_has_index(const struct perf_map *map);

/* The newest name given to `address`, or NULL. Valid until the next look-up. Needs the index. */
const char *perf_map_lookup(struct perf_map *map, uint64_t address);

/*
 * The same for addresses in ascending order, with or without the index. Without, it reads the file
 * again, and keeps a new index if that fits.
 */
typedef void perf_map_answer(void *context, uint64_t address, const char *name);
void perf_map_lookup_all(struct perf_map *map, const uint64_t *addresses, size_t count,
			 perf_map_answer *answer, void *context);
