#include "symbolize/unpack.h"

#include <elf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <sys/param.h>
#include <zstd.h>

#include "symbolize/image.h"
#include "symbolize/text.h"

enum {
	COMPRESS_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which glibc 2.36 lacks. */
	MAX_UNPACKED_SIZE = 1 << 30,
	/* Real debug sections shrink to a third or a tenth; abbreviations to a hundredth. */
	MAX_RATIO = 200,
	SIZE_ALWAYS_ALLOWED = 4 << 20,
	MAX_XZ_DECODER_MEMORY = 80 << 20, /* Enough for xz -9. */
};

static size_t size_limit(struct cursor packed)
{
	return MIN(cursor_left(&packed) * MAX_RATIO + SIZE_ALWAYS_ALLOWED, MAX_UNPACKED_SIZE);
}

static struct cursor refuse(byte_vec *storage, const char *why)
{
	vec_free(storage);
	fail("%s", why);
	return (struct cursor){ .failed = true };
}

static struct cursor refuse_size(byte_vec *storage)
{
	return refuse(storage, "it unpacks to more than 1 GiB or 200 times its size");
}

static struct cursor finish(byte_vec *storage, bool succeeded)
{
	return succeeded ? cursor_over(storage->items, storage->count)
			 : refuse(storage, "its compressed data is corrupt");
}

static bool make_room(struct cursor packed, uint64_t size, byte_vec *storage)
{
	if (size > size_limit(packed))
		return false;
	storage->count = 0;
	memset(vec_extend(storage, size + UNPACKED_PADDING) + size, 0, UNPACKED_PADDING);
	storage->count = size;
	return true;
}

struct cursor unpack_zstd(struct cursor packed, uint64_t size, byte_vec *storage)
{
	if (!make_room(packed, size, storage))
		return refuse_size(storage);
	return finish(storage, ZSTD_decompress(storage->items, size, packed.at,
					       cursor_left(&packed)) == size);
}

/* libdeflate unpacks libc's debug file in well under half of zlib's time. */
static struct cursor unpack_zlib(struct cursor packed, uint64_t size, byte_vec *storage)
{
	if (!make_room(packed, size, storage))
		return refuse_size(storage);

	struct libdeflate_decompressor *decoder = libdeflate_alloc_decompressor();
	bool succeeded =
		decoder && cursor_left(&packed) &&
		libdeflate_zlib_decompress(decoder, packed.at, cursor_left(&packed), storage->items,
					   size, NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(decoder);
	return finish(storage, succeeded);
}

struct cursor unpack_xz(struct cursor packed, byte_vec *storage)
{
	lzma_stream stream = { .next_in = packed.at, .avail_in = cursor_left(&packed) };
	lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_DECODER_MEMORY, 0);

	storage->count = 0;
	while (status == LZMA_OK && storage->count <= size_limit(packed)) {
		vec_reserve(storage, 1 << 16);
		stream.next_out = storage->items + storage->count;
		stream.avail_out = storage->capacity - storage->count;
		status = lzma_code(&stream, LZMA_FINISH);
		storage->count = stream.total_out;
	}
	lzma_end(&stream);
	return status == LZMA_OK ? refuse_size(storage)
				 : finish(storage, status == LZMA_STREAM_END);
}

static struct cursor unpack_elf_style(const struct image *image, struct cursor in,
				      byte_vec *storage)
{
	uint32_t method = (uint32_t)image_read_word(image, &in);
	uint64_t size = image_read_word(image, &in);

	image_read_word(image, &in); /* Alignment. */
	if (method == ELFCOMPRESS_ZLIB)
		return unpack_zlib(in, size, storage);
	if (method == COMPRESS_ZSTD)
		return unpack_zstd(in, size, storage);
	return refuse(storage, "it is compressed by an unknown method");
}

/* The older convention: ".zdebug_X" holds "ZLIB", the size and the data. */
static struct cursor unpack_gnu_style(struct cursor in, byte_vec *storage)
{
	cursor_take(&in, strlen("ZLIB"));

	uint64_t size = cursor_be64(&in);

	return unpack_zlib(in, size, storage);
}

struct cursor image_unpacked_section(const struct image *image, const char *name, byte_vec *storage)
{
	struct section_header section;

	if (image_find_section(image, name, &section)) {
		if (section.type != SHT_NOBITS && section.size != cursor_left(&section.bytes))
			return refuse(storage, "it runs past the end of the file");
		return section.flags & SHF_COMPRESSED
			       ? unpack_elf_style(image, section.bytes, storage)
			       : section.bytes;
	}
	if (starts_with(name, ".debug_")) {
		AUTO_FREE char *old_name = xasprintf(".z%s", name + 1);

		if (image_find_section(image, old_name, &section))
			return unpack_gnu_style(section.bytes, storage);
	}
	return section.bytes;
}
