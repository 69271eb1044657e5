/* Small string helpers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "user/base/text.h"

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* `text` needs room for two characters a byte and a NUL. */
static inline void format_hex(char *text, const uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < size; i++) {
		*text++ = digits[bytes[i] >> 4];
		*text++ = digits[bytes[i] & 15];
	}
	*text = 0;
}

/* The string at `offset` in a table, or "" if it has no end within 64 KiB. */
static inline const char *string_at(struct cursor table, uint64_t offset)
{
	struct cursor in = cursor_from(table, offset);

	if (cursor_left(&in) > UINT16_MAX)
		in.end = in.at + UINT16_MAX;
	return cursor_string(&in);
}
