#include "symbolize/unpack.h"

#include <elf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/param.h>
#include <zstd.h>

#include "symbolize/text.h"

enum {
	COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which glibc 2.36 lacks. */
	/* Real debug sections shrink to a third or a tenth; abbreviations to a hundredth. */
	MAX_RATIO = 200,
	SIZE_ALWAYS_ALLOWED = 4 << 20,
	MAX_XZ_DECODER_MEMORY = 80 << 20, /* Enough for xz -9. */
};

static int check_ratio(struct cursor packed, uint64_t size)
{
	if (size > cursor_left(&packed) * MAX_RATIO + SIZE_ALWAYS_ALLOWED)
		return fail("it unpacks to more than %d times its size", MAX_RATIO);
	return 0;
}

static int check_size(struct cursor packed, uint64_t size)
{
	if (size > MAX_UNPACKED_AT_ONCE)
		return fail("it unpacks to more than %d MiB", MAX_UNPACKED_AT_ONCE >> 20);
	return check_ratio(packed, size);
}

static struct cursor refuse(byte_vec *storage)
{
	vec_free(storage);
	return (struct cursor){ .failed = true };
}

static struct cursor finish(byte_vec *storage, bool succeeded)
{
	if (succeeded)
		return cursor_over(storage->items, storage->count);
	fail("its compressed data is corrupt");
	return refuse(storage);
}

/* libdeflate unpacks libc's debug file in well under half of zlib's time. */
static bool unpack_zlib(struct cursor in, void *out, size_t size)
{
	struct libdeflate_decompressor *decoder = libdeflate_alloc_decompressor();
	bool succeeded = decoder && cursor_left(&in) &&
			 libdeflate_zlib_decompress(decoder, in.at, cursor_left(&in), out, size,
						    NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(decoder);
	return succeeded;
}

struct cursor unpack(const struct packed *packed, byte_vec *storage)
{
	struct cursor in = packed->bytes;
	size_t size = packed->size;

	if (packed->method == PACKING_NONE)
		return in;
	if (check_size(in, size))
		return refuse(storage);
	storage->count = 0;

	void *out = vec_extend(storage, size);

	if (packed->method == PACKING_ZLIB)
		return finish(storage, unpack_zlib(in, out, size));
	return finish(storage, ZSTD_decompress(out, size, in.at, cursor_left(&in)) == size);
}

struct cursor unpack_xz(struct cursor packed, byte_vec *storage)
{
	lzma_stream stream = { .next_in = packed.at, .avail_in = cursor_left(&packed) };
	lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_DECODER_MEMORY, 0);

	storage->count = 0;
	while (status == LZMA_OK && !check_size(packed, storage->count)) {
		vec_reserve(storage, 1 << 16);
		stream.next_out = storage->items + storage->count;
		stream.avail_out = 1 << 16;
		status = lzma_code(&stream, LZMA_FINISH);
		storage->count = stream.total_out;
	}
	lzma_end(&stream);
	return status == LZMA_OK ? refuse(storage) : finish(storage, status == LZMA_STREAM_END);
}

static int read_elf_header(const struct image *image, struct packed *packed)
{
	uint32_t method = (uint32_t)image_read_word(image, &packed->bytes);

	packed->size = image_read_word(image, &packed->bytes);
	image_read_word(image, &packed->bytes); /* Alignment. */
	if (method != ELFCOMPRESS_ZLIB && method != COMPRESS_ZSTD)
		return fail("it is compressed by an unknown method");
	packed->method = method == ELFCOMPRESS_ZLIB ? PACKING_ZLIB : PACKING_ZSTD;
	return check_ratio(packed->bytes, packed->size);
}

/* The older convention: ".zdebug_X" holds "ZLIB", the size and the data. */
static int read_gnu_header(struct packed *packed)
{
	cursor_take(&packed->bytes, strlen("ZLIB"));
	packed->size = cursor_be64(&packed->bytes);
	packed->method = PACKING_ZLIB;
	return check_ratio(packed->bytes, packed->size);
}

int image_packed_section(const struct image *image, const char *name, struct packed *packed)
{
	struct section_header section;
	bool is_gnu_style = false;

	if (!image_find_section(image, name, &section) && starts_with(name, ".debug_")) {
		AUTO_FREE char *old_name = xasprintf(".z%s", name + 1);

		is_gnu_style = image_find_section(image, old_name, &section);
	}
	*packed = (struct packed){ PACKING_NONE, section.bytes, cursor_left(&section.bytes) };
	if (section.type != SHT_NOBITS && section.size != packed->size)
		return fail("it runs past the end of the file");
	if (is_gnu_style)
		return read_gnu_header(packed);
	return section.flags & SHF_COMPRESSED ? read_elf_header(image, packed) : 0;
}

struct cursor image_unpacked_section(const struct image *image, const char *name, byte_vec *storage)
{
	struct packed packed;

	return image_packed_section(image, name, &packed) ? refuse(storage)
							  : unpack(&packed, storage);
}
