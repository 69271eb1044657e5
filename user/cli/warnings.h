/* What the user hears about a recording once it has been read. */
#pragma once

#include "user/cli/reading.h"

/* Fails if it is the only one, and has no samples. */
int warn_of_findings(const struct reading *reading, const char *name, uint64_t samples,
		     const struct reader_findings *findings);
