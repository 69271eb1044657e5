/* Chooses samples and reshapes their stacks, on the way to any other sink. */
#pragma once

#include "user/model/sink.h"

struct time_bound {
	enum {
		BOUND_NONE,
		BOUND_SINCE_START,
		BOUND_UNIX,
	} origin;
	uint64_t ns;
};

enum root_frame {
	ROOT_NONE,
	ROOT_PROCESS,
	ROOT_THREAD, /* The process, and the thread above it. */
};

/* All zeroes changes nothing. A sample must pass every test that is set. */
struct filter {
	VEC(uint32_t) pids;
	VEC(uint32_t) tids;
	const char *thread;  /* A thread's name or a runtime thread's label, as a shell pattern. */
	const char *process; /* A process's name, as a shell pattern. */
	const char *container; /* The start of its id. */
	struct time_bound from;
	struct time_bound to; /* Not included. */
	const char *focus;    /* Extended regular expressions over function names. */
	const char *ignore;

	bool no_inline;
	bool no_kernel;
	bool collapse_recursion;
	enum root_frame root;
};

void filter_deinit(struct filter *filter);
/* Whether it can leave samples out. */
bool filter_selects(const struct filter *filter);

/*
 * Takes `next` over, also on failure, and returns it as it is if the filter changes nothing.
 * `filter` must outlive the sink.
 */
struct sink *filter_create(const struct filter *filter, struct catalog *catalog, struct sink *next);
