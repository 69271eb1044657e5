/*
 * Reads the pointers in a 64-bit image's data as they would be if it were loaded at its own
 * addresses. Some linkers leave zero in the file and the value in a relocation.
 */
#pragma once

#include "symbolize/image.h"

struct relocated_pointer {
	uint64_t address;
	uint64_t value;
};

/* Set `image` and zero the rest. Relocations are indexed only when a zero is met. */
struct pointers {
	const struct image *image;
	bool indexed;
	VEC(struct relocated_pointer) relocated;
};

void pointers_free(struct pointers *pointers);

/* Reads the pointer at the start of `span` and steps over it. */
uint64_t pointers_next(struct pointers *pointers, struct image_span *span);

static inline struct image_span image_span_from(struct image_span span, uint64_t offset)
{
	return (struct image_span){ cursor_from(span.bytes, offset), span.address + offset };
}

static inline uint64_t pointers_word(struct pointers *pointers, struct image_span span,
				     size_t index)
{
	span = image_span_from(span, index * sizeof(uint64_t));
	return pointers_next(pointers, &span);
}
