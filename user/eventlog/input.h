/* The bytes of a recording, from a file, a pipe or a socket, compressed with zstd or not. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <zstd.h>

#include "user/base/vec.h"

struct input {
	const char *name; /* For messages. */
	int fd;
	bool is_file;
	bool is_socket;
	uint64_t file_start; /* Where `fd` stood at first. */
	uint64_t file_size;  /* From there on. */
	uint64_t bytes_read;

	ZSTD_DCtx *zstd;
	byte_vec packed;
	size_t packed_taken;
	bool zstd_has_more;
};

/* `location` is a path, "-", "unix:PATH" or "tcp:HOST:PORT". Close the input even on failure. */
int input_open(struct input *input, const char *location);
void input_close(struct input *input);

enum input_status {
	INPUT_FAILED = -1,
	INPUT_ENDED,
	INPUT_OPEN,
};

/* Appends some bytes, or none if a stream has been silent for a tenth of a second. */
enum input_status input_read(struct input *input, byte_vec *out);
