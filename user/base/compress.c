#include "user/base/compress.h"

#include <zlib.h>
#include <zstd.h>

enum {
	STEP_SIZE = 1 << 16,
	GZIP_WINDOW_BITS = 15 + 16,
	GZIP_MEMORY_LEVEL = 8,
};

struct compressor {
	ZSTD_CCtx *zstd;
	z_stream gzip;
};

struct compressor *compressor_create(enum compression compression)
{
	if (compression == COMPRESSION_NONE)
		return NULL;

	struct compressor *compressor = xcalloc(1, sizeof(*compressor));

	/* Only a lack of memory fails here, and deflate() then reports its unready stream. */
	if (compression == COMPRESSION_GZIP) {
		deflateInit2(&compressor->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
			     GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	} else if ((compressor->zstd = ZSTD_createCCtx())) {
		ZSTD_CCtx_setParameter(compressor->zstd, ZSTD_c_checksumFlag, 1);
	}
	return compressor;
}

void compressor_destroy(struct compressor *compressor)
{
	if (!compressor)
		return;
	ZSTD_freeCCtx(compressor->zstd);
	deflateEnd(&compressor->gzip);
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

static int run_gzip(z_stream *gzip, const byte_vec *in, bool is_last, byte_vec *out)
{
	gzip->next_in = in->items;
	gzip->avail_in = (uInt)in->count;
	do {
		gzip->next_out = vec_extend(out, STEP_SIZE);
		gzip->avail_out = STEP_SIZE;
		if (deflate(gzip, is_last ? Z_FINISH : Z_SYNC_FLUSH) == Z_STREAM_ERROR)
			return fail("cannot compress: out of memory");
		out->count -= gzip->avail_out;
	} while (!gzip->avail_out);
	return 0;
}

int compressor_run(struct compressor *compressor, const byte_vec *in, bool is_last, byte_vec *out)
{
	return compressor->zstd ? run_zstd(compressor->zstd, in, is_last, out)
				: run_gzip(&compressor->gzip, in, is_last, out);
}
