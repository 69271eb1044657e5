/*
 * One CPU's perf event. It is the timer that runs the sampler, and its own ring carries the side
 * band. A timer for each task would start afresh in every child and so miss short processes.
 */
#pragma once

#include "user/base/cursor.h"

struct cpu_clock {
	int fd;
	struct perf_event_mmap_page *page; /* NULL while it is closed. */
	size_t data_size;
};

struct cpu_clock_options {
	uint64_t period_ns;
	size_t data_size;
	int program; /* -1 for the side band alone. */
};

/* errno is ENODEV if the CPU is offline. */
int cpu_clock_open(struct cpu_clock *clock, uint32_t cpu, const struct cpu_clock_options *options);
void cpu_clock_close(struct cpu_clock *clock);
int cpu_clock_start(struct cpu_clock *clock);
void cpu_clock_stop(struct cpu_clock *clock);

/*
 * Visits each side-band record that has not been consumed. Returns true if the ring was so full
 * that later records may have been dropped.
 */
bool cpu_clock_read(struct cpu_clock *clock, bool consume,
		    void (*visit)(void *context, struct cursor record), void *context);
