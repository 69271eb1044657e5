/*
 * The addresses that a piece of code calls, jumps to or takes. x86-64 code is searched and not
 * decoded, so a few results are spurious: believe only those that hit something exactly, or often.
 */
#pragma once

#include "symbolize/image.h"

typedef VEC(uint64_t) reference_vec;

/* Replaces what `found` holds. */
void references_find(const struct image *image, uint64_t start, uint64_t size,
		     reference_vec *found);
