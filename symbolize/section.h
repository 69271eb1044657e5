/* A section that is read a piece at a time, so that it may be far larger than memory. */
#pragma once

#include "symbolize/packed_stream.h"

/* All zeroes is the empty section. */
struct section {
	uint64_t size;
	struct cursor whole;
	struct packed_stream *stream; /* If it is not there whole. */
	byte_vec storage;	      /* Of `whole`, or of a view that spans pages. */
};

/* The last three arguments are packed_stream_create's. The image must outlive the section. */
int section_open(struct section *section, const struct image *image, const char *name,
		 size_t memory, bool is_read_at_random, int64_t *work);
void section_close(struct section *section);
size_t section_memory(const struct section *section);

/* `size` bytes or more, unless the section ends sooner. Valid until its next view. */
struct cursor section_view(struct section *section, uint64_t offset, size_t size);

/* A cursor that moves through part of a section, of which no other view is taken meanwhile. */
struct section_reader {
	struct cursor in;
	struct section *section;
	uint64_t view_end; /* The offset of `in.end`. */
	uint64_t end;
};

static inline struct section_reader section_reader_at(struct section *section, uint64_t offset)
{
	return (struct section_reader){ .in.failed = offset > section->size,
					.section = section,
					.view_end = offset,
					.end = section->size };
}

static inline uint64_t section_reader_offset(const struct section_reader *reader)
{
	return reader->view_end - cursor_left(&reader->in);
}

static inline bool section_reader_has_more(const struct section_reader *reader)
{
	return !reader->in.failed && section_reader_offset(reader) < reader->end;
}

/* Enough for a few numbers of any encoding. */
#define SECTION_READER_AHEAD 64

void section_reader_refill(struct section_reader *reader);

/* The cursor, with SECTION_READER_AHEAD bytes in it or all that are left. */
static inline struct cursor *section_reader_next(struct section_reader *reader)
{
	if (__builtin_expect(cursor_left(&reader->in) < SECTION_READER_AHEAD, 0))
		section_reader_refill(reader);
	return &reader->in;
}

static inline void section_reader_skip(struct section_reader *reader, uint64_t size)
{
	if (size <= cursor_left(&reader->in)) {
		cursor_take(&reader->in, size);
	} else if (reader->in.failed || size > reader->end - section_reader_offset(reader)) {
		cursor_fail(&reader->in);
	} else {
		reader->view_end = section_reader_offset(reader) + size;
		reader->in.at = reader->in.end;
	}
}

/* Returns the string's length. */
uint64_t section_reader_skip_string(struct section_reader *reader);
/* Makes it end after `size` more bytes. It fails if there are fewer. */
void section_reader_limit(struct section_reader *reader, uint64_t size);
