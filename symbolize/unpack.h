/* Decompression with a bound on the result, since the sizes come from untrusted files. */
#pragma once

#include "symbolize/image.h"

#define MAX_UNPACKED_AT_ONCE (1 << 28)

enum packing {
	PACKING_NONE,
	PACKING_ZLIB,
	PACKING_ZSTD,
};

/* A section's bytes as the file has them. */
struct packed {
	enum packing method;
	struct cursor bytes;
	uint64_t size; /* Once unpacked. */
};

/* A section that the file lacks is empty. Fails if its size or method is not plausible. */
int image_packed_section(const struct image *image, const char *name, struct packed *packed);

/*
 * Each replaces the contents of `storage`, if it needs any, and returns a cursor over the result.
 * On failure the cursor has failed, and error_message() says why.
 */
struct cursor unpack(const struct packed *packed, byte_vec *storage);
struct cursor unpack_xz(struct cursor packed, byte_vec *storage);
