#include "user/base/text.h"

#include <ctype.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

size_t utf8_decode(const uint8_t *bytes, size_t size, uint32_t *code_point)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	uint32_t value = bytes[0];

	*code_point = value;
	if (value < 0x80)
		return 1;

	size_t length = value >= 0xf0 ? 4 : value >= 0xe0 ? 3 : 2;

	if (value < 0xc0 || value > 0xf4 || length > size)
		return 0;
	value &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if (!utf8_is_continuation(bytes[i]))
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
		return 0;
	*code_point = value;
	return length;
}

/* Controls, line separators, changes of writing direction, and the two that XML forbids. */
static bool is_unprintable(uint32_t c)
{
	return c < ' ' || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

static const char *substitute(enum text_syntax syntax, uint32_t c)
{
	static const char *const substitutes[TEXT_JSON + 1][128] = {
		[TEXT_FOLDED] = { [';'] = ":" },
		[TEXT_XML] = { ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;" },
		[TEXT_JSON] = { ['"'] = "\\\"", ['\\'] = "\\\\", ['<'] = "\\u003c" },
	};

	return c < 128 ? substitutes[syntax][c] : NULL;
}

void put_text(byte_vec *buffer, enum text_syntax syntax, const void *bytes, size_t size)
{
	const uint8_t *text = bytes;
	size_t copied = 0;

	for (size_t at = 0; at < size;) {
		uint32_t c = 0;
		size_t length = utf8_decode(text + at, size - at, &c);
		const char *other = length ? substitute(syntax, c) : REPLACEMENT_CHARACTER;

		if (!other && (syntax == TEXT_UTF8 || !is_unprintable(c))) {
			at += length;
			continue;
		}
		put_bytes(buffer, text + copied, at - copied);
		if (other)
			put_string(buffer, other);
		else if (syntax == TEXT_JSON || c > 0xff)
			put_format(buffer, "\\u%04x", c);
		else
			put_format(buffer, "\\x%02x", c);
		at += length ? length : 1;
		copied = at;
	}
	if (size)
		put_bytes(buffer, text + copied, size - copied);
}

void text_defuse(char *text)
{
	for (size_t left = strlen(text), length; left; text += length, left -= length) {
		uint32_t c = 0;

		length = utf8_decode((const uint8_t *)text, left, &c);
		if (!length || is_unprintable(c)) {
			*text = '?';
			length = 1;
		}
	}
}

void put_json_bytes(byte_vec *buffer, const void *bytes, size_t size)
{
	put_byte(buffer, '"');
	put_text(buffer, TEXT_JSON, bytes, size);
	put_byte(buffer, '"');
}

void put_json_string(byte_vec *buffer, const char *text)
{
	put_json_bytes(buffer, text, strlen(text));
}

void put_percent_decoded(byte_vec *out, struct cursor text)
{
	while (cursor_left(&text)) {
		uint8_t byte = cursor_u8(&text);

		if (byte == '%' && cursor_left(&text) >= 2 && isxdigit(text.at[0]) &&
		    isxdigit(text.at[1])) {
			char digits[3] = { 0 };

			memcpy(digits, cursor_take(&text, 2), 2);
			byte = (uint8_t)strtoul(digits, NULL, 16);
		}
		put_byte(out, byte);
	}
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && !strcmp(text + length - strlen(suffix), suffix);
}
