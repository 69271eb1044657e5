#pragma once

#include <stdio.h>

#include "user/cli/options.h"

/* `commands` ends with NULL. */
void help_print_overview(FILE *out, const struct command *const *commands);
void help_print_command(FILE *out, const struct command *command,
			const struct option_group *groups);
