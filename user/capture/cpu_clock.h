/*
 * One CPU's perf event. It is the timer that runs the sampler, and its own ring carries the side
 * band. A timer for each task would start afresh in every child and so miss short processes.
 */
#pragma once

#include "user/base/cursor.h"

enum {
	SIDE_BAND_SIZE = 256 << 10
};

struct cpu_clock {
	int fd;				   /* -1 while it is closed. */
	struct perf_event_mmap_page *page; /* NULL until it is attached. */
};

/*
 * It ticks from now on, to no effect until it is attached. A period of 0 is for the side band
 * alone. errno is ENODEV if the CPU is offline.
 */
int cpu_clock_open(struct cpu_clock *clock, uint32_t cpu, uint64_t period_ns);
void cpu_clock_close(struct cpu_clock *clock);
/* `program` is -1 for the side band alone. */
int cpu_clock_attach(struct cpu_clock *clock, int program);
void cpu_clock_stop(struct cpu_clock *clock);

/*
 * Visits each side-band record that has not been consumed. Returns true if the ring was so full
 * that later records may have been dropped.
 */
bool cpu_clock_read(struct cpu_clock *clock, bool consume,
		    void (*visit)(void *context, struct cursor record), void *context);
