/* The names that belong to one process: its own, and those of the code that it generates. */
#pragma once

#include "user/record/naming.h"

process_id origin_process(struct naming *naming, struct origin *origin);
frame_id origin_generated_frame(struct naming *naming, struct origin *origin, uint64_t address);
/* Frees the origin too. */
void origin_retire(struct naming *naming, struct origin *origin);
