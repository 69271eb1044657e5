#include "symbolize/section.h"

#include <sys/param.h>

int section_open(struct section *section, const struct image *image, const char *name,
		 size_t memory, bool is_read_at_random, int64_t *work)
{
	struct packed packed;

	*section = (struct section){ 0 };
	if (image_packed_section(image, name, &packed))
		return -1;
	if (packed.method != PACKING_NONE && packed.size > MIN(memory, MAX_UNPACKED_AT_ONCE))
		section->stream = packed_stream_create(&packed, memory, is_read_at_random, work);
	else
		section->whole = unpack(&packed, &section->storage);
	if (section->whole.failed)
		return -1;
	section->size = packed.size;
	return 0;
}

void section_close(struct section *section)
{
	packed_stream_destroy(section->stream);
	vec_free(&section->storage);
	*section = (struct section){ 0 };
}

size_t section_memory(const struct section *section)
{
	return section->storage.capacity + packed_stream_memory(section->stream);
}

static struct cursor rest_of_page(struct section *section, uint64_t offset)
{
	return cursor_from(packed_stream_page(section->stream, offset / PACKED_PAGE_SIZE),
			   offset % PACKED_PAGE_SIZE);
}

struct cursor section_view(struct section *section, uint64_t offset, size_t size)
{
	if (!section->stream)
		return cursor_from(section->whole, offset);

	struct cursor piece = rest_of_page(section, offset);
	byte_vec *joined = &section->storage;

	if (cursor_left(&piece) >= size)
		return piece;
	for (joined->count = 0; cursor_left(&piece);) {
		vec_append(joined, piece.at, MIN(cursor_left(&piece), size - joined->count));
		if (joined->count == size)
			break;
		piece = rest_of_page(section, offset + joined->count);
	}
	return cursor_over(joined->items, joined->count);
}

void section_reader_refill(struct section_reader *reader)
{
	if (reader->in.failed || reader->view_end == reader->end)
		return;

	uint64_t offset = section_reader_offset(reader);
	struct cursor view = section_view(reader->section, offset, 2 * SECTION_READER_AHEAD);

	reader->in = cursor_over(view.at, MIN(cursor_left(&view), reader->end - offset));
	reader->view_end = offset + cursor_left(&reader->in);
}

uint64_t section_reader_skip_string(struct section_reader *reader)
{
	uint64_t length = 0;

	for (struct cursor *in; cursor_left(in = section_reader_next(reader));) {
		size_t part = strnlen((const char *)in->at, cursor_left(in));

		length += part;
		in->at += part;
		if (cursor_left(in))
			break;
	}
	cursor_u8(&reader->in);
	return length;
}

void section_reader_limit(struct section_reader *reader, uint64_t size)
{
	uint64_t offset = section_reader_offset(reader);

	if (reader->in.failed || size > reader->end - offset) {
		cursor_fail(&reader->in);
		return;
	}
	reader->end = offset + size;
	reader->in = cursor_over(reader->in.at, MIN(cursor_left(&reader->in), size));
	reader->view_end = offset + cursor_left(&reader->in);
}
