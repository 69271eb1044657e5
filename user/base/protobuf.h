/* Writing protocol buffers. As in proto3, a number that is zero is left out. */
#pragma once

#include "user/base/buffer.h"

static inline void put_varint(byte_vec *out, uint64_t value)
{
	vec_reserve(out, 10);
	for (; value >= 0x80; value >>= 7)
		out->items[out->count++] = (uint8_t)(value | 0x80);
	out->items[out->count++] = (uint8_t)value;
}

static inline void protobuf_number(byte_vec *out, unsigned int field, uint64_t value)
{
	if (!value)
		return;
	put_varint(out, field << 3);
	put_varint(out, value);
}

static inline void protobuf_bytes(byte_vec *out, unsigned int field, const void *bytes, size_t size)
{
	put_varint(out, field << 3 | 2);
	put_varint(out, size);
	put_bytes(out, bytes, size);
}

/* Writes a nested message or a packed list, and empties `inner` for the next. */
static inline void protobuf_nest(byte_vec *out, unsigned int field, byte_vec *inner)
{
	protobuf_bytes(out, field, inner->items, inner->count);
	inner->count = 0;
}
