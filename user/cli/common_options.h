/* The tables of options that several commands take. */
#pragma once

#include "user/cli/options.h"

extern const struct option_spec output_options[];    /* struct output_request */
extern const struct option_spec stack_options[];     /* struct filter: how stacks are shaped */
extern const struct option_spec selection_options[]; /* struct filter: which samples count */
