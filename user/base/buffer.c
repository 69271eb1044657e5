#include "user/base/buffer.h"

#include <stdarg.h>

static inline void put_digits(byte_vec *buffer, uint64_t value, unsigned int base)
{
	char digits[20];
	size_t first = sizeof(digits);

	do {
		digits[--first] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	put_bytes(buffer, digits + first, sizeof(digits) - first);
}

void put_decimal(byte_vec *buffer, uint64_t value)
{
	put_digits(buffer, value, 10);
}

void put_hex(byte_vec *buffer, uint64_t value)
{
	put_string(buffer, "0x");
	put_digits(buffer, value, 16);
}

void put_format(byte_vec *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
	va_end(args);

	va_start(args, format);
	vsnprintf((char *)vec_extend(buffer, size), size, format, args);
	va_end(args);
	buffer->count--;
}

const char *buffer_string(byte_vec *buffer)
{
	put_byte(buffer, 0);
	buffer->count--;
	return (const char *)buffer->items;
}
