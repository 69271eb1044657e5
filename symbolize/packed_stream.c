#include "symbolize/packed_stream.h"

#include <limits.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
	ZLIB_STATE_SIZE = 40 << 10,
	MAX_ZSTD_WINDOW_LOG = 25,
	/* In pages. */
	LEAST_CACHED = 8,
	USUALLY_CACHED = 64,
	RANDOM_SPACING = 8,
	USUAL_SPACING = 32,
	/* Unpacking a page takes about as long as reading this many attributes. */
	WORK_PER_PAGE = PACKED_PAGE_SIZE / 8,
};

/* zlib's state can be copied anywhere. zstd's cannot, but it has none where a frame begins. */
struct resume_point {
	uint64_t position;
	const uint8_t *input;
	z_stream *zlib;
};

struct page {
	uint64_t number;
	uint8_t bytes[PACKED_PAGE_SIZE];
};

struct packed_stream {
	struct packed packed;
	int64_t *work;
	size_t memory;
	uint64_t readable_size;

	z_stream zlib;
	ZSTD_DCtx *zstd;
	struct cursor input;
	uint64_t position;

	VEC(struct resume_point) points;
	uint64_t spacing;
	VEC(struct page *) cache; /* By page number, modulo its length. */
	/* For want of resume points, zstd's first pages may be kept, each compressed by itself. */
	VEC(struct cursor) repacked;
	size_t room_to_repack;
	ZSTD_CCtx *repacker;
	ZSTD_DCtx *page_unpacker;
};

static void note_resume_point(struct packed_stream *stream)
{
	struct resume_point point = { stream->position, stream->input.at, NULL };

	if (stream->points.count &&
	    point.position < vec_last(&stream->points)->position + stream->spacing)
		return;
	if (stream->packed.method == PACKING_ZLIB) {
		point.zlib = xcalloc(1, sizeof(*point.zlib));
		inflateCopy(point.zlib, &stream->zlib);
		stream->memory += ZLIB_STATE_SIZE;
	}
	vec_push(&stream->points, point);
}

struct packed_stream *packed_stream_create(const struct packed *packed, size_t memory,
					   bool is_read_at_random, int64_t *work)
{
	struct packed_stream *stream = xcalloc(1, sizeof(*stream));
	size_t cached = MAX(memory / 4 / PACKED_PAGE_SIZE, LEAST_CACHED);
	size_t rest = memory - memory / 4;

	stream->packed = *packed;
	stream->work = work;
	stream->readable_size = packed->size;
	stream->input = packed->bytes;
	stream->spacing = PACKED_PAGE_SIZE * (is_read_at_random ? RANDOM_SPACING : USUAL_SPACING);
	vec_slot(&stream->cache, (is_read_at_random ? cached : MIN(cached, USUALLY_CACHED)) - 1);
	if (packed->method == PACKING_ZLIB) {
		stream->spacing = MAX(stream->spacing, packed->size / (rest / ZLIB_STATE_SIZE + 1));
		inflateInit(&stream->zlib);
		/* The checksum comes after the last byte, too late to be of use. */
		inflateValidate(&stream->zlib, false);
	} else {
		stream->zstd = ZSTD_createDCtx();
		ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_LOG);
		stream->room_to_repack = is_read_at_random ? rest : 0;
	}
	note_resume_point(stream);
	return stream;
}

void packed_stream_destroy(struct packed_stream *stream)
{
	if (!stream)
		return;
	vec_for_each(point, &stream->points) {
		inflateEnd(point->zlib);
		free(point->zlib);
	}
	vec_for_each(page, &stream->cache)
		free(*page);
	vec_for_each(bytes, &stream->repacked)
		free((void *)bytes->at);
	vec_free(&stream->points);
	vec_free(&stream->cache);
	vec_free(&stream->repacked);
	inflateEnd(&stream->zlib);
	ZSTD_freeDCtx(stream->zstd);
	ZSTD_freeCCtx(stream->repacker);
	ZSTD_freeDCtx(stream->page_unpacker);
	free(stream);
}

size_t packed_stream_memory(const struct packed_stream *stream)
{
	return stream ? stream->memory + ZSTD_sizeof_DCtx(stream->zstd) : 0;
}

/* Goes back, or ahead, to the last resume point at or before `goal`, if that is of any help. */
static void resume_before(struct packed_stream *stream, uint64_t goal)
{
	/* No two are closer together than the spacing. */
	const struct resume_point *point =
		&stream->points.items[MIN(goal / stream->spacing, stream->points.count - 1)];

	while (point->position > goal)
		point--;
	if (stream->position >= point->position && stream->position <= goal)
		return;
	stream->position = point->position;
	stream->input = (struct cursor){ point->input, stream->packed.bytes.end, false };
	if (point->zlib) {
		inflateEnd(&stream->zlib);
		inflateCopy(&stream->zlib, point->zlib);
	} else {
		ZSTD_DCtx_reset(stream->zstd, ZSTD_reset_session_only);
	}
}

/* Each returns whether it got anywhere. */
static bool step_zlib(struct packed_stream *stream, uint8_t *out, size_t size)
{
	z_stream *zlib = &stream->zlib;

	zlib->next_in = stream->input.at;
	zlib->avail_in = (uInt)MIN(cursor_left(&stream->input), UINT_MAX);
	zlib->next_out = out;
	zlib->avail_out = (uInt)size;

	int status = inflate(zlib, Z_NO_FLUSH);

	if ((status != Z_OK && status != Z_STREAM_END) || zlib->avail_out == size)
		return false;
	stream->input.at = zlib->next_in;
	stream->position += size - zlib->avail_out;
	note_resume_point(stream);
	return true;
}

static bool step_zstd(struct packed_stream *stream, uint8_t *out, size_t size)
{
	ZSTD_inBuffer input = { stream->input.at, cursor_left(&stream->input), 0 };
	ZSTD_outBuffer output = { out, size, 0 };
	size_t left_in_frame = ZSTD_decompressStream(stream->zstd, &output, &input);

	if (ZSTD_isError(left_in_frame) || (!input.pos && !output.pos))
		return false;
	cursor_take(&stream->input, input.pos);
	stream->position += output.pos;
	if (!left_in_frame)
		note_resume_point(stream);
	return true;
}

static void repack(struct packed_stream *stream, const uint8_t *bytes, size_t size)
{
	uint8_t packed[ZSTD_COMPRESSBOUND(PACKED_PAGE_SIZE)];

	stream->repacker = stream->repacker ?: ZSTD_createCCtx();
	stream->page_unpacker = stream->page_unpacker ?: ZSTD_createDCtx();
	size = ZSTD_compressCCtx(stream->repacker, packed, sizeof(packed), bytes, size, 1);
	if (ZSTD_isError(size) || size > stream->room_to_repack) {
		stream->room_to_repack = 0;
		return;
	}
	vec_push(&stream->repacked, cursor_over(memcpy(xcalloc(size, 1), packed, size), size));
	stream->room_to_repack -= size;
	stream->memory += size;
}

/* The pages on the way pass through `bytes` too. */
static bool unpack_page(struct packed_stream *stream, uint64_t number, uint8_t *bytes)
{
	if (number < stream->repacked.count) {
		const struct cursor *kept = &stream->repacked.items[number];

		return !ZSTD_isError(ZSTD_decompressDCtx(stream->page_unpacker, bytes,
							 PACKED_PAGE_SIZE, kept->at,
							 cursor_left(kept)));
	}
	/* Repacking must see every page from its start, once. */
	resume_before(stream, (stream->room_to_repack ? stream->repacked.count : number) *
				      PACKED_PAGE_SIZE);
	for (uint64_t at = stream->position / PACKED_PAGE_SIZE; at <= number; at++) {
		uint64_t start = at * PACKED_PAGE_SIZE;
		uint64_t end = MIN(start + PACKED_PAGE_SIZE, stream->packed.size);

		*stream->work += WORK_PER_PAGE;
		while (stream->position < end) {
			uint8_t *out = bytes + (stream->position - start);

			if ((stream->zstd ? step_zstd : step_zlib)(stream, out,
								   end - stream->position))
				continue;
			stream->readable_size = start;
			stream->position = UINT64_MAX;
			return false;
		}
		if (stream->room_to_repack && at == stream->repacked.count)
			repack(stream, bytes, end - start);
	}
	return true;
}

struct cursor packed_stream_page(struct packed_stream *stream, uint64_t number)
{
	struct page **slot = &stream->cache.items[number % stream->cache.count];

	if (number >= howmany(stream->readable_size, PACKED_PAGE_SIZE))
		return (struct cursor){ 0 };
	if (!*slot) {
		*slot = xcalloc(1, sizeof(**slot));
		(*slot)->number = UINT64_MAX;
		stream->memory += sizeof(**slot);
	}

	struct page *page = *slot;

	if (page->number != number)
		page->number = unpack_page(stream, number, page->bytes) ? number : UINT64_MAX;
	if (page->number != number)
		return (struct cursor){ 0 };
	return cursor_over(page->bytes,
			   MIN(stream->packed.size - number * PACKED_PAGE_SIZE, PACKED_PAGE_SIZE));
}
