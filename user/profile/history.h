/*
 * The latest samples of a stream, for a view that runs in another thread than their source.
 *
 * Samples are copied into slices of time, each with a catalog of its own, and old slices are
 * dropped whole. So the source may reset its catalog at will, and memory stays level for ever.
 */
#pragma once

#include <pthread.h>

#include "user/profile/profile.h"

struct history_slice {
	struct catalog catalog;
	struct profile profile;
	uint64_t opened_ns;
	bool is_frozen; /* It is part of what a paused view shows. */
};

struct history {
	pthread_mutex_t lock; /* Guards all that follows. The functions below take it themselves. */
	VEC(struct history_slice *) slices;
	struct totals description; /* From the stream's beginning; it counts nothing. */
	uint64_t window_ns;
	bool is_paused;
	bool has_expired; /* Some samples have been dropped for their age. */
	bool has_ended;

	const struct catalog *source;
	idmap frames; /* The source's ids to those of the last slice, plus one. */
	idmap processes;
	idmap strings;
	VEC(frame_id) stack;
	struct sink sink;
};

/* Slices age only when the source flushes, which the reading of a file never does. */
void history_init(struct history *history, const struct catalog *source, uint64_t window_ns);
void history_deinit(struct history *history);

void history_pause(struct history *history, bool is_paused);
void history_clear(struct history *history);

static inline bool history_shows(const struct history *history, const struct history_slice *slice)
{
	return slice->is_frozen == history->is_paused;
}
