/* Streaming compression into a buffer. */
#pragma once

#include <stdbool.h>

#include "user/base/vec.h"

enum compression {
	COMPRESSION_NONE,
	COMPRESSION_GZIP,
	COMPRESSION_ZSTD,
};

struct compressor;

/* NULL for COMPRESSION_NONE. */
struct compressor *compressor_create(enum compression compression);
void compressor_destroy(struct compressor *compressor);

/* Appends to `out` all that a reader needs to get `in` back. gzip cannot fail. */
int compressor_run(struct compressor *compressor, const byte_vec *in, bool is_last, byte_vec *out);
