/*
 * The memory that holds unwind tables and layouts. It is made of BPF arrays mapped into this
 * process, so the kernel and user space read one copy. An array is allocated whole when it is
 * made, so shards are added as they are needed and given back when they empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/abi.h"

/* A run of cells. All zeroes is no run. */
struct extent {
	uint32_t address;
	uint32_t cells;
	uint64_t serial; /* Of the allocation. */
};

/* `map_fd` is the array of shards, or -1 for tables that the kernel will never read. */
struct arena *arena_create(int map_fd);
void arena_destroy(struct arena *arena);

/* No run if the kernel gives no more memory. */
struct extent arena_allocate(struct arena *arena, size_t cells);
/* The cells stay intact until a later arena_reclaim(): a BPF program may be reading them. */
void arena_release(struct arena *arena, struct extent *extent);
void arena_reclaim(struct arena *arena);

/* The cells of a live extent may be read from any thread. */
union cell *arena_cell(const struct arena *arena, uint32_t address);
size_t arena_memory(const struct arena *arena);
