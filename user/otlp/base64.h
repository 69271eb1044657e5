#pragma once

#include "user/base/buffer.h"

/* Without padding. */
void put_base64(byte_vec *out, const char *text);
/* Stops at the first byte that is no digit. */
void put_base64_decoded(byte_vec *out, const char *text);
