/* Printing to a terminal, or to a pipe in its place. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "user/base/fit.h"

/* The width of output that goes to no terminal. Nothing is shortened to fit it. */
#define UNLIMITED_WIDTH (1 << 28)

struct terminal {
	FILE *out;
	int width;
	bool has_colour;
};

/* Honours COLUMNS, NO_COLOR and TERM=dumb. */
struct terminal terminal_of(FILE *out);

enum style {
	STYLE_NONE,
	STYLE_BOLD,
	STYLE_FAINT,
	STYLE_RED,
	STYLE_YELLOW,
	STYLE_BLUE,
};

enum style style_of_share(double percent);
PRINTF_LIKE(3)
void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...);

int terminal_print_fitted(const struct terminal *terminal, enum style style, const char *text,
			  enum text_role role, int width);
