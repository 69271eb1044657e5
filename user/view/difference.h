#pragma once

#include <stdio.h>

#include "user/profile/tally.h"

/*
 * Prints the rows whose share moved most, by self or by total, and sets apart those that chance
 * could have moved as far. At most `limit` rows stand in each part.
 */
void difference_print(FILE *out, const struct profile *old, const struct profile *new,
		      enum tally_key key, enum tally_order order, size_t limit);
