/* What every command that reads recordings shares: options, filters, progress and warnings. */
#pragma once

#include "user/cli/common_options.h"
#include "user/eventlog/playback.h"
#include "user/profile/filter.h"

struct reading {
	struct filter filter;
	struct playback playback;
	const char *binary;
	struct catalog catalog;

	/* If set, warnings are gathered here, each with a NUL, and progress is not shown. */
	byte_vec *held_warnings;
};

extern const struct option_spec ghc_options[]; /* struct reading */

#define READING_OPTION_GROUPS(reading)                                    \
	{ "Which samples", selection_options, &(reading)->filter },       \
		{ "Shape of stacks", stack_options, &(reading)->filter }, \
	{                                                                 \
		"Logs written by GHC", ghc_options, (reading)             \
	}

#define FILE_HELP "FILE is our eventlog or GHC's, a directory of them, -, unix:PATH, tcp:HOST:PORT."

#define AUTO_READING CLEANUP(reading_deinit)

void reading_init(struct reading *reading);
void reading_deinit(struct reading *reading);

/*
 * Plays the recordings through the filters into `sink`, which it takes over and which must be
 * made for the reading's catalog. If no sample gets through, it fails and does not end the sink.
 */
int reading_run(struct reading *reading, char *const *locations, size_t count, struct sink *sink);

/* Ends a reading from another thread, as Ctrl-C would. */
void reading_stop(void);
bool reading_is_stopped(void);
