/* Names from a target are any bytes. This is where they become text that is safe in an output. */
#pragma once

#include <stdbool.h>

#include "user/base/buffer.h"
#include "user/base/cursor.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* In every syntax, a byte that is not part of valid UTF-8 becomes U+FFFD. */
enum text_syntax {
	TEXT_UTF8,   /* Nothing else changes. */
	TEXT_PLAIN,  /* For terminals: control characters are spelled out, as in \x1b. */
	TEXT_FOLDED, /* Plain, and ':' stands for ';', which parts frames. */
	TEXT_XML,    /* Plain, with entities. */
	TEXT_JSON,   /* The inside of a string, safe within a script element too. */
};

void put_text(byte_vec *buffer, enum text_syntax syntax, const void *bytes, size_t size);

static inline void put_escaped(byte_vec *buffer, enum text_syntax syntax, const char *text)
{
	put_text(buffer, syntax, text, strlen(text));
}

/* For when memory may have run out: what is not plain text becomes question marks, in place. */
void text_defuse(char *text);

/* With its quotes. */
void put_json_bytes(byte_vec *buffer, const void *bytes, size_t size);
void put_json_string(byte_vec *buffer, const char *text);

/* Undoes %XX. A % that begins no escape stands for itself. */
void put_percent_decoded(byte_vec *out, struct cursor text);

/* The length of the valid character that `bytes` starts with, or 0. `size` is at least 1. */
size_t utf8_decode(const uint8_t *bytes, size_t size, uint32_t *code_point);

static inline bool utf8_is_continuation(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

/* What follows the last slash. */
const char *path_base(const char *path);
bool ends_with(const char *text, const char *suffix);
