/* What a stream of samples is, and what it adds up to. */
#pragma once

#include "user/model/sink.h"

#define NO_STACK_NAME "[no stack]"

/*
 * Shares are shares of weight. A sample weighs its own `weight_ns`, else one period, else, if
 * the period is unknown, 1.
 */
struct amount {
	uint64_t samples;
	uint64_t weight;
};

struct totals {
	enum profile_kind kind;
	uint64_t period_ns;
	uint64_t start_ns;
	char *title; /* The command line, else the host. NULL before the stream begins. */

	struct amount all;
	bool has_weights; /* Some sample is not one period. */
	double weight_squares;
	uint64_t first_ns; /* The times of the first and the last sample. */
	uint64_t last_ns;
	uint64_t truncated;
	uint64_t lost;
};

void totals_begin(struct totals *totals, const struct stream_info *info);
void totals_copy(struct totals *copy, const struct totals *totals);
void totals_deinit(struct totals *totals);

/* Returns what the sample amounts to. */
struct amount totals_add(struct totals *totals, const struct catalog *catalog,
			 const struct sample *sample);

static inline bool totals_weigh_time(const struct totals *totals)
{
	return totals->period_ns || totals->kind == PROFILE_OFF_CPU;
}

/* A weight as the whole number that people count in: periods, or microseconds of waiting. */
uint64_t totals_units(const struct totals *totals, uint64_t weight);

/* What stands for a stack of no frames in a table or a picture. */
const char *totals_empty_stack_name(const struct totals *totals);

static inline void amount_add(struct amount *sum, struct amount amount)
{
	sum->samples += amount.samples;
	sum->weight += amount.weight;
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* A sink that keeps totals and nothing else. Destroying it leaves them as they are. */
struct counter {
	struct sink sink;
	const struct catalog *catalog;
	struct totals totals;
};

void counter_init(struct counter *counter, const struct catalog *catalog);
void counter_deinit(struct counter *counter);
