/* Samples added up by thread and stack. Memory follows the distinct stacks, not the samples. */
#pragma once

#include "user/base/intmap.h"
#include "user/profile/timeline.h"
#include "user/profile/totals.h"

struct profile_thread {
	process_id process;
	uint32_t tid;
	string_id name;
	string_id green_label;
};

struct profile_entry {
	uint32_t thread;
	uint32_t stack;
	struct amount amount;
};

struct waiting_sample {
	uint32_t thread;
	uint32_t depth;
	uint64_t weight;
	uint64_t time_ns;
};

struct profile {
	struct catalog *catalog;
	struct totals totals;
	VEC(struct profile_entry) entries;
	struct interner threads;
	struct interner stacks; /* Leaf first, and never empty: a marker stands for no stack. */
	bool keeps_timeline;	/* Set this before the first sample. */
	struct timeline timeline;

	/* Most stacks are seen on one thread only, which needs no hashing. */
	idmap first_entries;	     /* For each stack, plus one. */
	struct intmap later_entries; /* Thread and stack to entry plus one. */
	/* Stacks are looked up in batches. */
	VEC(struct waiting_sample) waiting;
	VEC(frame_id) waiting_frames;
	struct sink sink;
};

void profile_init(struct profile *profile, struct catalog *catalog);
void profile_deinit(struct profile *profile);

/* Takes in the latest samples, as the sink's end does. Until then only the totals have them. */
void profile_settle(struct profile *profile);

/* A sink that fills the profile. Destroying it leaves the profile as it is. */
static inline struct sink *profile_sink(struct profile *profile)
{
	return &profile->sink;
}

struct stack {
	const frame_id *frames;
	uint32_t depth;
};

static inline uint32_t profile_stack_count(const struct profile *profile)
{
	return interner_count(&profile->stacks);
}

static inline struct stack profile_stack(const struct profile *profile, uint32_t id)
{
	return (struct stack){ interner_bytes(&profile->stacks, id),
			       (uint32_t)(interner_size(&profile->stacks, id) / sizeof(frame_id)) };
}

static inline const struct profile_thread *profile_thread(const struct profile *profile,
							  uint32_t id)
{
	return interner_bytes(&profile->threads, id);
}

struct weighed_stack {
	struct stack stack;
	uint64_t weight;
};

/* Every stack, by its id, with its weight on all threads. To be freed. */
struct weighed_stack *profile_weigh_stacks(const struct profile *profile);

/* What the samples of an entry have in common. */
struct sample profile_entry_sample(const struct profile *profile,
				   const struct profile_entry *entry);
