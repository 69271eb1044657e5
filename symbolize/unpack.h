/* Decompression with a bound on the result, since the sizes come from untrusted files. */
#pragma once

#include "user/base/cursor.h"
#include "user/base/vec.h"

/* Zeroes follow every copy of a file's bytes: libdw 0.188 reads a little past a corrupt section. */
#define UNPACKED_PADDING 32

/*
 * Each replaces the contents of `storage` and returns a cursor over them. On failure the cursor
 * has failed, and error_message() says why.
 */
struct cursor unpack_zstd(struct cursor packed, uint64_t size, byte_vec *storage);
struct cursor unpack_xz(struct cursor packed, byte_vec *storage);
