#pragma once

#include "user/profile/profile.h"

/*
 * The function that the user means by `typed`: the one of that name, else the only one of that
 * name but for its scope and parameters, else the only one that contains it. A failure lists
 * the candidates.
 */
int lookup_function(const struct profile *profile, const char *typed, string_id *ret);
