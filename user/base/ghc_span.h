#pragma once

#include <stddef.h>
#include <stdint.h>

/* Where a GHC source span starts. All zeroes if it names no place. */
struct ghc_span {
	size_t file_length; /* The file's name is the start of the text. */
	uint32_t line;
	uint32_t column;
};

/* Reads "FILE:L:C", "FILE:L:C-C2", "FILE:(L,C)-(L2,C2)" and "FILE:". FILE may hold colons. */
struct ghc_span ghc_span_parse(const char *text);
