#include "user/eventlog/carrier.h"

#include <sys/param.h>

#include "user/base/text.h"

static void put_key(byte_vec *out, const char *key)
{
	put_byte(out, ' ');
	put_string(out, key);
	put_byte(out, '=');
}

void carrier_put_number(byte_vec *out, const char *key, uint64_t value)
{
	if (!value)
		return;
	put_key(out, key);
	put_decimal(out, value);
}

void carrier_put_address(byte_vec *out, const char *key, uint64_t value)
{
	if (!value)
		return;
	put_key(out, key);
	put_hex(out, value);
}

void carrier_put_bytes(byte_vec *out, const char *key, const void *bytes, size_t size)
{
	if (size)
		put_key(out, key);
	for (size_t i = 0; i < MIN(size, CARRIER_MAX_VALUE); i++) {
		uint8_t byte = ((const uint8_t *)bytes)[i];

		if (byte > ' ' && byte <= '~' && byte != '%')
			put_byte(out, byte);
		else
			put_format(out, "%%%02X", byte);
	}
}

void carrier_put_string(byte_vec *out, const char *key, const char *text)
{
	carrier_put_bytes(out, key, text, text ? strlen(text) : 0);
}

static struct cursor take_word(struct cursor *record)
{
	const uint8_t *space = memchr(record->at, ' ', cursor_left(record));
	struct cursor word =
		cursor_split(record, space ? (size_t)(space - record->at) : cursor_left(record));

	cursor_take(record, cursor_left(record) ? 1 : 0);
	return word;
}

static bool take_prefix(struct cursor *word, const char *prefix)
{
	while (*prefix && cursor_u8(word) == (uint8_t)*prefix)
		prefix++;
	return !*prefix;
}

bool carrier_take_kind(struct cursor *record, const char *kind)
{
	struct cursor rest = *record;

	if (!take_prefix(&rest, kind) || (cursor_left(&rest) && cursor_u8(&rest) != ' '))
		return false;
	*record = rest;
	return true;
}

static struct cursor find_value(struct cursor record, const char *key)
{
	while (cursor_left(&record)) {
		struct cursor word = take_word(&record);

		if (take_prefix(&word, key) && cursor_u8(&word) == '=')
			return word;
	}
	return (struct cursor){ .failed = true };
}

bool carrier_has(struct cursor record, const char *key)
{
	return !find_value(record, key).failed;
}

static unsigned int digit_value(uint8_t digit)
{
	return digit <= '9' ? digit & 0xfU : (digit & 0xfU) + 9;
}

uint64_t carrier_number(struct cursor record, const char *key)
{
	struct cursor digits = find_value(record, key);
	struct cursor hex = digits;
	unsigned int base = take_prefix(&hex, "0x") ? 16 : 10;
	uint64_t value = 0;

	if (base == 16)
		digits = hex;
	while (cursor_left(&digits))
		value = value * base + digit_value(cursor_u8(&digits));
	return value;
}

const char *carrier_text(struct cursor record, const char *key, byte_vec *value)
{
	value->count = 0;
	put_percent_decoded(value, find_value(record, key));
	return buffer_string(value);
}
