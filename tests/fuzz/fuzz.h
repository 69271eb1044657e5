#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reads all of a string, so that the sanitizer sees one that has no end. */
static inline void touch_string(const char *text)
{
	volatile size_t length = text ? strlen(text) : 0;

	(void)length;
}
