/* Caller and callee trees as text. */
#pragma once

#include <stdio.h>

#include "user/profile/call_tree.h"

struct tree_request {
	enum tree_direction direction;
	const char *function; /* Where the tree starts. NULL is every root, or every leaf. */
	double least_percent; /* Lighter branches are left out. */
};

int tree_print(FILE *out, const struct profile *profile, const struct tree_request *request);
