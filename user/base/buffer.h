/* Appending binary values and plain text to a byte_vec. Foreign text goes through text.h. */
#pragma once

#include <endian.h>
#include <stdint.h>

#include "user/base/vec.h"

#define AUTO_BUFFER CLEANUP(buffer_free)

static inline void buffer_free(byte_vec *buffer)
{
	vec_free(buffer);
}

static inline void put_bytes(byte_vec *buffer, const void *bytes, size_t size)
{
	vec_append(buffer, bytes, size);
}

static inline void put_string(byte_vec *buffer, const char *text)
{
	put_bytes(buffer, text, strlen(text));
}

static inline void put_byte(byte_vec *buffer, uint8_t byte)
{
	vec_push(buffer, byte);
}

#define DEFINE_BIG_ENDIAN_WRITE(bits)                                           \
	static inline void store_be##bits(uint8_t *at, uint##bits##_t value)    \
	{                                                                       \
		value = htobe##bits(value);                                     \
		memcpy(at, &value, sizeof(value));                              \
	}                                                                       \
	static inline void put_be##bits(byte_vec *buffer, uint##bits##_t value) \
	{                                                                       \
		store_be##bits(vec_extend(buffer, sizeof(value)), value);       \
	}

DEFINE_BIG_ENDIAN_WRITE(16)
DEFINE_BIG_ENDIAN_WRITE(32)
DEFINE_BIG_ENDIAN_WRITE(64)

static inline void put_utf8(byte_vec *buffer, uint32_t point)
{
	int trailing = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	put_byte(buffer, (trailing ? 0xff80U >> trailing & 0xff : 0) | point >> 6 * trailing);
	while (trailing--)
		put_byte(buffer, 0x80 | (point >> 6 * trailing & 0x3f));
}

void put_decimal(byte_vec *buffer, uint64_t value);
/* With "0x" in front. */
void put_hex(byte_vec *buffer, uint64_t value);
PRINTF_LIKE(2) void put_format(byte_vec *buffer, const char *format, ...);

/* The contents as a C string, valid until the buffer changes. The NUL is not counted. */
const char *buffer_string(byte_vec *buffer);
