#pragma once

#include <stdio.h>

#include "user/profile/profile.h"

/* Prints a function's source with each line's share. `source_directory` may be NULL. */
int annotate_print(FILE *out, const struct profile *profile, const char *function,
		   const char *source_directory);
