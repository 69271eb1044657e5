/*
 * The files of a rotating recording: STEM-TIME-TAG.EXTENSION, in one directory. The tag is a hash
 * of the rest of the name and of the file's inode and birth. So a later run knows the files that
 * rotation wrote, and no other file passes for one: not a copy, nor one that was renamed.
 */
#pragma once

#include "user/base/outfile.h"

struct retention {
	/* Each is 0 for no limit. The file being written counts, and is never deleted. */
	uint32_t files;
	uint64_t bytes;
	uint64_t age_ns;
};

struct series {
	char *directory;
	char *stem;
	const char *extension;
	enum compression compression;
};

void series_deinit(struct series *series);

/* The file takes its name at its first flush. While it is open, no run deletes it. */
struct outfile *series_create_file(const struct series *series, uint64_t start_ns);

/* Deletes the oldest files until the rest are within the limits. */
void series_prune(const struct series *series, const struct retention *retention);

/* Whether `path` is a file of a series, and surely holds nothing between these Unix times. */
bool series_file_is_outside(const char *path, uint64_t from_ns, uint64_t to_ns);
