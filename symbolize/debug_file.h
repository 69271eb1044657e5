/*
 * Finds the files that hold an image's debug information. A name that comes from a target is
 * resolved inside the target's root; on the host it can only pick a file in a debug directory.
 */
#pragma once

#include "symbolize/origin.h"

struct debug_file {
	struct image *image;
	const struct root *root; /* Where `path` is; NULL for a download. */
	char *path;
};

void debug_file_free(struct debug_file *file);

/* By build id, then by .gnu_debuglink, then from debuginfod. Its image is NULL if there is none. */
struct debug_file debug_file_find(struct origin *origin, const struct image *image);

/* Where dwz moved what `owner` shares with others. Fails if that is needed and missing. */
int debug_file_find_shared(struct origin *origin, const struct debug_file *owner,
			   struct debug_file *shared);

/* Decides whether a candidate is the file that is wanted. */
typedef bool debug_file_test(struct image *candidate, void *context);

/* A file with no build id to go by: at `path`, beside the image, or in a debug directory. */
struct debug_file debug_file_find_by_name(struct origin *origin, const char *path,
					  debug_file_test *test, void *context);
