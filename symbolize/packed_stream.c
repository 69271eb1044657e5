#include "symbolize/packed_stream.h"

#include <isa-l/igzip_lib.h>
#include <limits.h>
#include <sys/param.h>
#include <zstd.h>

enum {
	MAX_ZSTD_WINDOW_LOG = 25,
	/* In pages. */
	LEAST_CACHED = 8,
	USUALLY_CACHED = 64,
	RANDOM_SPACING = 16,
	USUAL_SPACING = 64,
	/* Unpacking a page takes about as long as reading this many attributes. */
	WORK_PER_PAGE = PACKED_PAGE_SIZE / 8,
};

/* An inflater's state can be copied anywhere. zstd's cannot, but it has none between frames. */
struct resume_point {
	uint64_t position;
	const uint8_t *input;
	struct cursor inflater; /* Shelved. */
};

struct page {
	uint64_t number;
	uint8_t bytes[PACKED_PAGE_SIZE];
};

struct packed_stream {
	struct packed packed;
	int64_t *work;
	uint64_t readable_size;

	/* One of the two. ISA-L inflates over twice as fast as zlib, and libdeflate cannot pause.
	 */
	struct inflate_state *inflater;
	ZSTD_DCtx *zstd;
	struct cursor input;
	uint64_t position;

	VEC(struct page *) cache; /* By page number, modulo its length. */
	size_t cache_memory;
	VEC(struct resume_point) points;
	uint64_t spacing;
	/* For want of resume points, zstd's first pages may be shelved themselves. */
	VEC(struct cursor) shelved_pages;
	bool shelves_pages;

	/* What is shelved is compressed by itself. */
	size_t shelf_memory;
	size_t shelf_limit;
	ZSTD_CCtx *shelver;
	ZSTD_DCtx *unshelver;
};

/* Empty on failure. */
static struct cursor shelve(struct packed_stream *stream, const void *bytes, size_t size)
{
	AUTO_FREE void *packed = xreallocarray(NULL, ZSTD_compressBound(size), 1);

	size = ZSTD_compressCCtx(stream->shelver, packed, ZSTD_compressBound(size), bytes, size, 1);
	if (ZSTD_isError(size))
		return (struct cursor){ 0 };
	stream->shelf_memory += size;
	return cursor_over(memcpy(xreallocarray(NULL, size, 1), packed, size), size);
}

static bool unshelve(struct packed_stream *stream, struct cursor shelved, void *bytes, size_t size)
{
	return cursor_left(&shelved) &&
	       !ZSTD_isError(ZSTD_decompressDCtx(stream->unshelver, bytes, size, shelved.at,
						 cursor_left(&shelved)));
}

/* Each part of the section gets its share of the shelf. */
static void note_resume_point(struct packed_stream *stream)
{
	struct resume_point point = { .position = stream->position, .input = stream->input.at };
	double share = (double)stream->position / (double)stream->packed.size;

	if (stream->points.count &&
	    point.position < vec_last(&stream->points)->position + stream->spacing)
		return;
	if (stream->inflater && (double)stream->shelf_memory > share * (double)stream->shelf_limit)
		return;
	if (stream->inflater)
		point.inflater = shelve(stream, stream->inflater,
					offsetof(struct inflate_state, tmp_out_buffer) +
						(size_t)stream->inflater->tmp_out_valid);
	vec_push(&stream->points, point);
}

struct packed_stream *packed_stream_create(const struct packed *packed, size_t memory,
					   bool is_read_at_random, int64_t *work)
{
	struct packed_stream *stream = xcalloc(1, sizeof(*stream));
	bool shelves_pages = is_read_at_random && packed->method == PACKING_ZSTD;
	size_t cache_size = memory / (shelves_pages ? 32 : 4);
	size_t cached = MAX(cache_size / PACKED_PAGE_SIZE, LEAST_CACHED);

	*stream = (struct packed_stream){
		.packed = *packed,
		.work = work,
		.readable_size = packed->size,
		.input = packed->bytes,
		.spacing = PACKED_PAGE_SIZE * (is_read_at_random ? RANDOM_SPACING : USUAL_SPACING),
		.shelves_pages = shelves_pages,
		.shelf_limit = memory - cache_size,
		.shelver = ZSTD_createCCtx(),
		.unshelver = ZSTD_createDCtx(),
	};
	vec_slot(&stream->cache, (is_read_at_random ? cached : MIN(cached, USUALLY_CACHED)) - 1);
	if (packed->method == PACKING_ZLIB) {
		stream->inflater = xcalloc(1, sizeof(*stream->inflater));
		isal_inflate_init(stream->inflater);
		/* The header says nothing of use, and the checksum comes too late to be any. */
		cursor_take(&stream->input, 2);
	} else {
		stream->zstd = ZSTD_createDCtx();
		ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_LOG);
	}
	note_resume_point(stream);
	return stream;
}

void packed_stream_destroy(struct packed_stream *stream)
{
	if (!stream)
		return;
	vec_for_each(point, &stream->points)
		free((void *)point->inflater.at);
	vec_for_each(page, &stream->cache)
		free(*page);
	vec_for_each(shelved, &stream->shelved_pages)
		free((void *)shelved->at);
	vec_free(&stream->points);
	vec_free(&stream->cache);
	vec_free(&stream->shelved_pages);
	free(stream->inflater);
	ZSTD_freeDCtx(stream->zstd);
	ZSTD_freeCCtx(stream->shelver);
	ZSTD_freeDCtx(stream->unshelver);
	free(stream);
}

size_t packed_stream_memory(const struct packed_stream *stream)
{
	if (!stream)
		return 0;
	return stream->cache_memory + stream->shelf_memory + ZSTD_sizeof_DCtx(stream->zstd) +
	       ZSTD_sizeof_CCtx(stream->shelver) + ZSTD_sizeof_DCtx(stream->unshelver);
}

int64_t packed_stream_rewinding_work(const struct packed_stream *stream)
{
	if (!stream || !stream->zstd)
		return 0;
	return (int64_t)howmany(stream->packed.size, PACKED_PAGE_SIZE) * WORK_PER_PAGE;
}

/* Goes back, or ahead, to the last resume point at or before `goal`, if that is of any help. */
static bool resume_before(struct packed_stream *stream, uint64_t goal)
{
	const struct resume_point *point = stream->points.items;

	for (size_t count = stream->points.count; count > 1; count -= count / 2)
		if (point[count / 2].position <= goal)
			point += count / 2;
	if (stream->position >= point->position && stream->position <= goal)
		return true;
	stream->position = point->position;
	stream->input = (struct cursor){ point->input, stream->packed.bytes.end, false };
	if (stream->inflater)
		return unshelve(stream, point->inflater, stream->inflater,
				sizeof(*stream->inflater));
	return !ZSTD_isError(ZSTD_DCtx_reset(stream->zstd, ZSTD_reset_session_only));
}

/* Each returns whether it got anywhere. */
static bool step_zlib(struct packed_stream *stream, uint8_t *out, size_t size)
{
	struct inflate_state *inflater = stream->inflater;

	inflater->next_in = (uint8_t *)stream->input.at;
	inflater->avail_in = (uint32_t)MIN(cursor_left(&stream->input), INT_MAX);
	inflater->next_out = out;
	inflater->avail_out = (uint32_t)size;
	if (isal_inflate(inflater) != ISAL_DECOMP_OK || inflater->avail_out == size)
		return false;
	stream->input.at = inflater->next_in;
	stream->position += size - inflater->avail_out;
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

/* The rest of the page in which the stream stands, up to `end`. */
static bool finish_page(struct packed_stream *stream, uint8_t *bytes, uint64_t end)
{
	*stream->work += WORK_PER_PAGE;
	while (stream->position < end)
		if (!(stream->zstd ? step_zstd
				   : step_zlib)(stream, bytes + stream->position % PACKED_PAGE_SIZE,
						end - stream->position))
			return false;
	return true;
}

/* The pages on the way pass through `bytes` too. */
static bool unpack_page(struct packed_stream *stream, uint64_t number, uint8_t *bytes)
{
	if (number < stream->shelved_pages.count)
		return unshelve(stream, stream->shelved_pages.items[number], bytes,
				PACKED_PAGE_SIZE);

	uint64_t first = stream->shelves_pages ? stream->shelved_pages.count : number;
	bool is_sound = resume_before(stream, first * PACKED_PAGE_SIZE);

	for (uint64_t at = stream->position / PACKED_PAGE_SIZE; at <= number; at++) {
		uint64_t start = at * PACKED_PAGE_SIZE;
		uint64_t end = MIN(start + PACKED_PAGE_SIZE, stream->packed.size);

		if (!is_sound || !finish_page(stream, bytes, end)) {
			stream->readable_size = start;
			stream->position = UINT64_MAX;
			return false;
		}
		if (stream->shelves_pages && at == stream->shelved_pages.count)
			vec_push(&stream->shelved_pages, shelve(stream, bytes, end - start));
		stream->shelves_pages &= stream->shelf_memory < stream->shelf_limit;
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
		stream->cache_memory += sizeof(**slot);
	}

	struct page *page = *slot;

	if (page->number != number)
		page->number = unpack_page(stream, number, page->bytes) ? number : UINT64_MAX;
	if (page->number != number)
		return (struct cursor){ 0 };
	return cursor_over(page->bytes,
			   MIN(stream->packed.size - number * PACKED_PAGE_SIZE, PACKED_PAGE_SIZE));
}
