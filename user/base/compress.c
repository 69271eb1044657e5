#include "user/base/compress.h"

#include <isa-l/igzip_lib.h>
#include <sys/param.h>
#include <zstd.h>

enum {
	STEP_SIZE = 1 << 16
};

struct gzip {
	struct isal_zstream stream;
	uint8_t workspace[ISAL_DEF_LVL1_DEFAULT];
};

struct compressor {
	ZSTD_CCtx *zstd;
	struct gzip *gzip;
};

static struct gzip *gzip_create(void)
{
	struct gzip *gzip = xcalloc(1, sizeof(*gzip));

	isal_deflate_init(&gzip->stream);
	gzip->stream.gzip_flag = IGZIP_GZIP;
	gzip->stream.level = 1;
	gzip->stream.level_buf = gzip->workspace;
	gzip->stream.level_buf_size = sizeof(gzip->workspace);
	return gzip;
}

struct compressor *compressor_create(enum compression compression)
{
	if (compression == COMPRESSION_NONE)
		return NULL;

	struct compressor *compressor = xcalloc(1, sizeof(*compressor));

	if (compression == COMPRESSION_GZIP)
		compressor->gzip = gzip_create();
	else if ((compressor->zstd = ZSTD_createCCtx()))
		ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_checksumFlag, 1);
	return compressor;
}

void compressor_destroy(struct compressor *compressor)
{
	if (!compressor)
		return;
	ZSTD_freeCCtx(compressor->zstd);
	free(compressor->gzip);
	free(compressor);
}

static int run_zstd(ZSTD_CCtx *zstd, const byte_vec *in, bool is_last, byte_vec *out)
{
	ZSTD_inBuffer from = { in->items, in->count, 0 };
	size_t pending = 1;

	while (pending) {
		ZSTD_outBuffer to = { vec_extend(out, STEP_SIZE), STEP_SIZE, 0 };

		pending =
			ZSTD_compressStream2(zstd, &to, &from, is_last ? ZSTD_e_end : ZSTD_e_flush);
		if (ZSTD_isError(pending))
			return fail("cannot compress: %s", ZSTD_getErrorName(pending));
		out->count -= STEP_SIZE - to.pos;
	}
	return 0;
}

static void run_gzip(struct isal_zstream *stream, const byte_vec *in, bool is_last, byte_vec *out)
{
	size_t left = in->count;

	stream->next_in = in->items;
	do {
		stream->avail_in = (uint32_t)MIN(left, INT32_MAX);
		left -= stream->avail_in;
		stream->end_of_stream = is_last && !left;
		stream->flush = is_last ? NO_FLUSH : SYNC_FLUSH;
		stream->next_out = vec_extend(out, STEP_SIZE);
		stream->avail_out = STEP_SIZE;
		isal_deflate(stream); /* It fails only on settings that it does not know. */
		left += stream->avail_in;
		out->count -= stream->avail_out;
	} while (is_last ? stream->internal_state.state != ZSTATE_END : left || !stream->avail_out);
}

int compressor_run(struct compressor *compressor, const byte_vec *in, bool is_last, byte_vec *out)
{
	if (compressor->zstd)
		return run_zstd(compressor->zstd, in, is_last, out);
	if (!compressor->gzip)
		return fail("cannot compress: out of memory");
	run_gzip(&compressor->gzip->stream, in, is_last, out);
	return 0;
}
