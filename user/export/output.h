/* From a path to a sink that writes it. */
#pragma once

#include "user/export/rotation.h"
#include "user/profile/profile.h"

struct output_request {
	const char *path;   /* "-" is standard output. NULL is a new stackprof-DATE-TIME file. */
	const char *format; /* NULL lets the extension decide. */
	bool is_live;	    /* A recording: where the format allows, it is written as it goes. */
};

/*
 * Fails at once if the path cannot be written. A file that is there is left alone until the sink
 * ends or, if live, begins. If `ret_path` is given, it gets the path used, to be freed.
 */
struct sink *output_open(const struct output_request *request, struct catalog *catalog,
			 char **ret_path);

bool output_is_stdout(const struct output_request *request);
/* Whether the request is for an eventlog, which is what the other commands can read. */
bool output_is_eventlog(const struct output_request *request);

/*
 * For rotation. The path is a directory, which is made if need be, or an eventlog's name from
 * which the files take theirs. Deinitialise `ret` even on failure.
 */
int output_choose_series(const struct output_request *request, struct series *ret);

/* A picture of the change from one profile to another. */
struct change_output;

struct change_output *change_output_open(const struct output_request *request);
void change_output_close(struct change_output *output);
int change_output_write(struct change_output *output, const struct profile *old,
			const struct profile *new);
