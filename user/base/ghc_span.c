#include "user/base/ghc_span.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Whether `text` has the given shape, in which '#' is a number. Keeps the first two numbers. */
static bool match(const char *text, const char *shape, struct ghc_span *span)
{
	uint32_t *wanted[] = { &span->line, &span->column };

	for (size_t found = 0; *shape; shape++) {
		size_t length = *shape == '#' ? strspn(text, "0123456789") : *text == *shape;

		if (!length)
			return false;
		if (*shape == '#' && found < 2)
			*wanted[found++] = (uint32_t)strtoul(text, NULL, 10);
		text += length;
	}
	return !*text;
}

struct ghc_span ghc_span_parse(const char *text)
{
	static const char *const shapes[] = { ":#:#", ":#:#-#", ":(#,#)-(#,#)", ":" };
	size_t length = strlen(text);

	/* A range holds at most two colons. */
	for (int colons = 0; colons < 2; colons++) {
		const char *colon = memrchr(text, ':', length);

		if (!colon)
			break;
		length = (size_t)(colon - text);
		for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
			struct ghc_span span = { .file_length = length };

			if (match(colon, shapes[i], &span))
				return span;
		}
	}
	return (struct ghc_span){ 0 };
}
