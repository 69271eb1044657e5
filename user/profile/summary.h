#pragma once

#include "user/profile/totals.h"

/* One line on what was sampled, how much, and what is missing. To be freed. */
char *summary_text(const struct totals *totals);
