/* The perf records that tell of forks, execs, exits and executable mappings. */
#pragma once

#include <linux/perf_event.h>

#include "user/capture/event.h"

/* Asks for them, each with its time last. */
void side_band_request(struct perf_event_attr *attributes);

/* False if the record is of no interest. `record` starts with its perf_event_header. */
bool side_band_parse(struct cursor record, struct event *event);
