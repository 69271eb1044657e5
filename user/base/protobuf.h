/* Protocol buffers. As in proto3, a number that is zero is left out. */
#pragma once

#include "user/base/buffer.h"
#include "user/base/cursor.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

static inline void put_varint(byte_vec *out, uint64_t value)
{
	vec_reserve(out, 10);

	uint8_t *at = out->items + out->count;

	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	out->count = (size_t)(at - out->items);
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
	put_varint(out, field << 3 | WIRE_BYTES);
	put_varint(out, size);
	put_bytes(out, bytes, size);
}

/* Writes a nested message or a packed list, and empties `inner` for the next. */
static inline void protobuf_nest(byte_vec *out, unsigned int field, byte_vec *inner)
{
	protobuf_bytes(out, field, inner->items, inner->count);
	inner->count = 0;
}

static inline void put_fixed64(byte_vec *out, uint64_t value)
{
	put_bytes(out, &(uint64_t){ htole64(value) }, sizeof(value));
}

static inline void protobuf_fixed64(byte_vec *out, unsigned int field, uint64_t value)
{
	put_varint(out, field << 3 | WIRE_FIXED64);
	put_fixed64(out, value);
}

struct protobuf_field {
	uint64_t number;
	uint64_t value;	     /* Of a varint. */
	struct cursor bytes; /* Of anything else. */
};

/* False at the end of the message, and where it is malformed. */
static inline bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
	if (!cursor_left(message))
		return false;

	uint64_t tag = cursor_uleb(message);
	enum wire_type type = tag & 7;

	*field = (struct protobuf_field){ .number = tag >> 3 };
	if (type == WIRE_VARINT)
		field->value = cursor_uleb(message);
	else if (type == WIRE_BYTES)
		field->bytes = cursor_split(message, cursor_uleb(message));
	else if (type == WIRE_FIXED64 || type == WIRE_FIXED32)
		field->bytes = cursor_split(message, type == WIRE_FIXED64 ? 8 : 4);
	else
		cursor_fail(message);
	return !message->failed;
}

/* The last field of that number, or an empty one. */
static inline struct protobuf_field protobuf_find(struct cursor message, unsigned int number)
{
	struct protobuf_field found = { 0 };

	for (struct protobuf_field field; protobuf_next(&message, &field);)
		if (field.number == number)
			found = field;
	return found;
}
