/* The text of a carrier record: a kind, then key=value pairs with %XX for awkward bytes. */
#pragma once

#include <stdbool.h>

#include "user/base/buffer.h"
#include "user/base/cursor.h"

/* Longer values are cut. Four values of this size fit in a record, however they are escaped. */
#define CARRIER_MAX_VALUE 4096

/* Each writes nothing for a value that is zero or empty, which is what a missing key means. */
void carrier_put_number(byte_vec *out, const char *key, uint64_t value);
void carrier_put_address(byte_vec *out, const char *key, uint64_t value);
void carrier_put_bytes(byte_vec *out, const char *key, const void *bytes, size_t size);
void carrier_put_string(byte_vec *out, const char *key, const char *text);

/* Takes the kind off the front of `record` if it is `kind`. */
bool carrier_take_kind(struct cursor *record, const char *kind);
bool carrier_has(struct cursor record, const char *key);
uint64_t carrier_number(struct cursor record, const char *key);
/* Replaces the contents of `value`, and returns them as a C string. */
const char *carrier_text(struct cursor record, const char *key, byte_vec *value);
