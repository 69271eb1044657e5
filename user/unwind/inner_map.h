#pragma once

#include <stdint.h>

/*
 * Fills an empty slot of a BPF array of maps, or empties a full one if `inner_fd` is -1. The
 * change is in force on return, and the caller keeps both descriptors.
 */
int inner_map_set(int outer_fd, uint32_t index, int inner_fd);
