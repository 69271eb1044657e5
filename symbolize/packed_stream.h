/*
 * Pages from anywhere in a compressed section that is too large to unpack whole. Compressed data
 * can only be read from its start, so points at which to resume are noted on the way through.
 */
#pragma once

#include "symbolize/unpack.h"

#define PACKED_PAGE_SIZE (16 << 10)

/*
 * It holds about `memory` bytes at most, and fewer unless `is_read_at_random`. Each page that it
 * unpacks, wanted or not, adds to `*work`.
 */
struct packed_stream *packed_stream_create(const struct packed *packed, size_t memory,
					   bool is_read_at_random, int64_t *work);
void packed_stream_destroy(struct packed_stream *stream);
size_t packed_stream_memory(const struct packed_stream *stream);

/* What one seek may add to `*work` for want of resume points. */
int64_t packed_stream_rewinding_work(const struct packed_stream *stream);

/* Valid until the next call. Empty past the end, and from where the data is corrupt. */
struct cursor packed_stream_page(struct packed_stream *stream, uint64_t number);
