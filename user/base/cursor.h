/*
 * The bounds-checked cursor through which all binary input is read. A read past the end yields
 * zero and sets `failed`, which stays set, so a parser checks once for each record.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes;

	return (struct cursor){ .at = start, .end = size ? start + size : start };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* Steps over `size` bytes and returns them, or NULL if they are not all there. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (__builtin_expect(size > cursor_left(cursor), 0)) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size)
		cursor->at += size;
	return bytes;
}

/* Steps over `size` bytes and returns a cursor over them. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const void *bytes = cursor_take(cursor, size);

	return bytes ? cursor_over(bytes, size) : (struct cursor){ .failed = cursor->failed };
}

/* A copy of `cursor` that is `offset` bytes further on. */
static inline struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

#define DEFINE_CURSOR_READ(name, type, to_host)                        \
	static inline type name(struct cursor *cursor)                 \
	{                                                              \
		const void *bytes = cursor_take(cursor, sizeof(type)); \
		type value = 0;                                        \
                                                                       \
		if (bytes)                                             \
			memcpy(&value, bytes, sizeof(type));           \
		return to_host(value);                                 \
	}

DEFINE_CURSOR_READ(cursor_u8, uint8_t, )
DEFINE_CURSOR_READ(cursor_le16, uint16_t, le16toh)
DEFINE_CURSOR_READ(cursor_le32, uint32_t, le32toh)
DEFINE_CURSOR_READ(cursor_le64, uint64_t, le64toh)
DEFINE_CURSOR_READ(cursor_be16, uint16_t, be16toh)
DEFINE_CURSOR_READ(cursor_be32, uint32_t, be32toh)
DEFINE_CURSOR_READ(cursor_be64, uint64_t, be64toh)

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && byte & 0x40 && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor_fail(cursor);
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	if (__builtin_expect(cursor->at != cursor->end && *cursor->at < 0x80, 1))
		return *cursor->at++;
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A NUL-terminated string, or "" if its end is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = (const char *)cursor->at;
	const char *nul = text ? memchr(text, 0, cursor_left(cursor)) : NULL;

	if (!nul) {
		cursor_fail(cursor);
		return "";
	}
	cursor->at += nul - text + 1;
	return text;
}
