/*
 * Options are rows of a table. A group binds a table to the structure that receives its values,
 * and a command lists the groups that it takes. Parsing and --help both follow from that list.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "user/base/vec.h"
#include "user/cli/command.h"

#define EXIT_USAGE 2

struct option_spec {
	const char *name;
	char letter;	   /* 0 if there is no short form. */
	const char *value; /* Its name in the help, or NULL if the option takes none. */
	/* One of values.h, or the like. The option's name is put before its failure. */
	int (*parse)(const char *text, void *field);
	size_t offset; /* Of the field, within the group's `values`. */
	const char *help;
};

struct option_group {
	const char *title;
	const struct option_spec *options; /* Ends with a row that has no name. */
	void *values;
};

/* Both point into argv. */
struct operands {
	char **words; /* All that are not options, those after "--" included. */
	size_t count;
	char **command; /* Just those after "--", ended by NULL; NULL if there was no "--". */
};

/*
 * `groups` ends with one that has no options. Where two define a name, the earlier one has it.
 * This exits after --help, and with EXIT_USAGE after a mistake. It reorders argv.
 */
struct operands options_parse(const struct command *command, const struct option_group *groups,
			      int argc, char **argv);

/* Says what is wrong with the command line and where the help is. Returns EXIT_USAGE. */
PRINTF_LIKE(2) int usage_error(const struct command *command, const char *format, ...);

/* The first option of that name. */
const struct option_spec *options_find(const struct option_group *groups, const char *name);
