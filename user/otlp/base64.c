#include "user/otlp/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void put_base64(byte_vec *out, const char *text)
{
	uint32_t bits = 0;
	unsigned int count = 0;

	for (; *text; text++) {
		bits = (bits & 0xff) << 8 | (uint8_t)*text;
		for (count += 8; count >= 6; count -= 6)
			put_byte(out, digits[bits >> (count - 6) & 63]);
	}
	if (count)
		put_byte(out, digits[bits << (6 - count) & 63]);
}

void put_base64_decoded(byte_vec *out, const char *text)
{
	uint32_t bits = 0;
	unsigned int count = 0;

	for (const char *digit; *text && (digit = strchr(digits, *text)); text++) {
		bits = (bits & 0xff) << 6 | (uint32_t)(digit - digits);
		for (count += 6; count >= 8; count -= 8)
			put_byte(out, (uint8_t)(bits >> (count - 8)));
	}
}
