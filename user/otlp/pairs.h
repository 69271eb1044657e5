/* Lists of names and values, as headers and resource attributes are. */
#pragma once

#include "user/base/vec.h"

struct pair {
	char *name;
	char *value;
};

typedef VEC(struct pair) pair_list;

void pairs_free(pair_list *pairs);
/* A name that is already there gets the new value. */
void pairs_set(pair_list *pairs, const char *name, const char *value);
const char *pairs_get(const pair_list *pairs, const char *name);

/* Adds those of "name=value,name=value", with %XX. A failure quotes nothing: it may be secret. */
int pairs_parse(pair_list *pairs, const char *text);

/* A copy without the white space and the matching quotes around it. */
char *trimmed_copy(const char *text, size_t length);
/* A trimmed copy of the variable, or NULL if it is unset or empty. */
char *environment_value(const char *name);
