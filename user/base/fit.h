/* Shortening foreign text to a number of columns. */
#pragma once

#include "user/base/buffer.h"

enum text_role {
	ROLE_FUNCTION, /* Loses template and parameter lists first, and then its middle. */
	ROLE_PATH,     /* Loses its start. */
	ROLE_PROSE,    /* Loses its end. */
};

/* The columns that `text` takes once it is made safe. */
int text_width(const char *text);

/* Appends `text`, made safe and at most `width` columns wide. Returns the columns used. */
int put_fitted(byte_vec *out, const char *text, enum text_role role, int width);
