/* Bounds what binaries hold: table memory, descriptors, and deleted files' disk space. */
#pragma once

#include "user/capture/opener.h"

/* A binary that goes is opened again by the next sample that needs it. */
void evict_binaries(const struct opener *opener, size_t table_budget, uint64_t now_ns);
