/*
 * Holds the whole process to --max-memory. Each table has a share of its own, but the allocator
 * holds more than anyone counts, and rings grow with the CPUs. So the total is measured.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

struct memory_limit {
	size_t bytes;
	/* BPF maps and perf rings, as the capturing thread last saw them. */
	atomic_size_t in_kernel;
	int statm_fd;
};

void memory_limit_init(struct memory_limit *limit, size_t bytes);
void memory_limit_deinit(struct memory_limit *limit);

/* How much must be given back to leave `room` for growth until the next call; usually 0. */
size_t memory_limit_excess(const struct memory_limit *limit, size_t room);
