/*
 * What /proc showed of sampled processes while the reader was held up. They may be gone by the time
 * that it comes to their samples.
 */
#pragma once

#include "user/base/intmap.h"
#include "user/capture/program_view.h"

struct glimpse {
	uint64_t last_sample_ns;
	struct root *root; /* May be NULL. */
	struct program_view program;
};

/* All zeroes is the empty set. */
struct glimpses {
	struct intmap by_identity;
	VEC(struct root *) roots; /* The distinct ones. */
};

/* `with_program` unless events tell all of the process's mappings. */
void glimpses_take(struct glimpses *glimpses, const struct sample_record *sample, uint64_t identity,
		   bool with_program);
/* Of those whose samples, up to that time, have all been handled. */
void glimpses_forget(struct glimpses *glimpses, uint64_t until_ns);
