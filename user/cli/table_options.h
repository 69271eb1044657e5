/* The options of the commands that show a tally. */
#pragma once

#include "user/cli/options.h"
#include "user/profile/tally.h"

struct table_request {
	enum tally_key key;
	enum tally_order order;
	size_t limit;
};

int parse_tally_key(const char *text, void *field);
int parse_tally_order(const char *text, void *field);
/* size_t. Zero becomes SIZE_MAX. */
int parse_limit(const char *text, void *field);

#define TABLE(field) offsetof(struct table_request, field)

/* --by and --sort, for a struct table_request. */
extern const struct option_spec table_options[];
