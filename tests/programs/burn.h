/* What the test programs share: a way to use a known amount of CPU time. */
#pragma once

#include <stdlib.h>
#include <time.h>

/* A function that stays a frame of its own, under its own name. */
#if defined(__clang__)
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static volatile unsigned long sink;

static inline double thread_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Repeats the next statement for that much of this thread's CPU time. */
#define for_seconds(seconds) \
	for (double end_ = thread_seconds() + (seconds); thread_seconds() < end_;)

static inline __attribute__((always_inline)) void churn(unsigned long rounds)
{
	for (unsigned long i = 0; i < rounds; i++)
		sink += i;
}

static inline __attribute__((always_inline)) void burn(double seconds)
{
	for_seconds(seconds) churn(200000);
}

static inline double seconds_in(int argc, char **argv, int index)
{
	return argc > index ? strtod(argv[index], NULL) : 600;
}
