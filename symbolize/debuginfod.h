/* Debug files from the servers in DEBUGINFOD_URLS. The client library is loaded on first use. */
#pragma once

#include "symbolize/symbolize.h"

/* NULL, which the other functions accept, if DEBUGINFOD_URLS is not set. */
struct debuginfod *debuginfod_create(const struct symbolizer_options *options);
void debuginfod_destroy(struct debuginfod *servers);

/* Sets `fd` to the file, or to -1 if no server has it. Fails if they could not be asked. */
int debuginfod_fetch(struct debuginfod *servers, const char *build_id, int *fd);
