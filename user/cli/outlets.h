/* Where a recording goes: a file or a rotating series, a backend, clients, or several of them. */
#pragma once

#include "user/cli/otlp_options.h"
#include "user/export/output.h"
#include "user/record/recording.h"

struct outlets {
	struct output_request output;
	struct rotation rotation;
	const char *listen;
	struct otlp_request otlp;

	char *path; /* Of the file or the directory, once it is open. */
	struct rotation_totals rotated;
};

extern const struct option_spec always_on_options[]; /* struct outlets */

void outlets_deinit(struct outlets *outlets);

/* Checks the options against one another, once they are parsed. */
int outlets_complete(struct outlets *outlets);

/* One sink for them all, after recording_open(). Takes `last` over and feeds that too. */
struct sink *outlets_open(struct outlets *outlets, struct recording *recording,
			  struct catalog *catalog, struct sink *last);

/*
 * After the sink's end: waits for the backend, and says where the samples went. It fails if the
 * disk or the backend has taken none, or if samples were still waiting for the backend.
 */
int outlets_finish(struct outlets *outlets);
