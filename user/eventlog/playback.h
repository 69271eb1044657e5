/* Plays recordings into a sink, merged by time into one stream. */
#pragma once

#include "user/eventlog/reader.h"

struct playback_progress {
	uint64_t samples;
	uint64_t bytes_read;
	uint64_t bytes_in_all; /* 0 if some input is a stream. */
};

struct playback_input {
	char *location;	 /* As for input_open(). */
	bool was_listed; /* It was there, in a directory that the user named. */
};

struct playback {
	const struct playback_input *inputs;
	size_t count;
	struct reader_options options;
	/* Streams are shown as they come, but less exactly: see eventlog_reader_release(). */
	bool is_live;

	/* Asked often. A stream then counts as ended, and the reading of a file fails. */
	bool (*should_stop)(void);
	/* Called a few times a second. */
	void (*on_progress)(const struct playback_progress *progress);
	/* Called for each input, after the last sample and before the sink's end. It may fail. */
	int (*on_findings)(struct playback *playback, const char *name, uint64_t samples,
			   const struct reader_findings *findings);
};

int playback_run(struct playback *playback, struct catalog *catalog, struct sink *sink);
