/* The text of a source file whose name came from a recording, and so may name anything. */
#pragma once

#include <stdint.h>

#include "user/base/buffer.h"

struct source_file {
	byte_vec text;
	VEC(size_t) line_starts;
	uint64_t changed_ns;
};

/* With a `directory`, it first looks there for each tail of `path`, the longest first. */
int source_file_load(struct source_file *source, const char *path, const char *directory);
void source_file_free(struct source_file *source);

/* Appends a line, counted from 1, with its tabs expanded. Past the end there is nothing. */
void source_file_put_line(const struct source_file *source, uint32_t number, byte_vec *out);
