/* Keeps a process's origin true to its latest sample. */
#pragma once

#include "user/capture/cgroups.h"
#include "user/capture/opener.h"

struct origin *origin_for_sample(const struct opener *opener, struct cgroups *cgroups,
				 struct tracked_process *process,
				 const struct sample_record *record, bool has_generated_code);

/* Fills in the fields for finding the perf map. */
void origin_locate_perf_map(const struct opener *opener, struct tracked_process *process,
			    uint32_t tid, struct origin *origin);
