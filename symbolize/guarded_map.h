/*
 * A read-only mapping of a file that someone else may cut short. Touching a page that is gone
 * raises SIGBUS; a handler then puts zeroes in place of the mapping and marks it as cut.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct guarded_map *guarded_map_create(int fd, size_t size);
void guarded_map_destroy(struct guarded_map *map);

const void *guarded_map_bytes(const struct guarded_map *map);
bool guarded_map_was_cut(const struct guarded_map *map);
