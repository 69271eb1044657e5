/* Learns from /proc what events have not told: it is always ahead of them. */
#pragma once

#include "user/capture/processes.h"

/* Whether /proc must be read before a sample with this identity can be unwound. */
bool processes_is_doubtful(const struct processes *processes, const struct tracked_process *process,
			   uint64_t identity);
/* Reads /proc, and winds what it says back to now. `identity` is a sample's, or 0. */
void processes_discover(struct processes *processes, struct tracked_process *process, uint32_t tid,
			uint64_t identity, uint64_t now_ns);

/* Whether any event yet to be handled replaces these addresses. */
bool processes_will_replace(struct processes *processes, uint32_t pid, uint64_t start,
			    uint64_t end);
