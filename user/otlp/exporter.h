/* The sinks that make OTLP requests. Both fail on a mistake in the environment. */
#pragma once

#include "user/base/outfile.h"
#include "user/model/sink.h"
#include "user/otlp/sender.h"

/*
 * One request for each interval of the samples' own time, or more if it would be too large. Up to
 * `kept_size` of definitions serve the next request too.
 */
struct sink *otlp_exporter_create(struct catalog *catalog, struct otlp_sender *sender,
				  uint64_t interval_ns, size_t kept_size);

/* The whole stream as one request. Takes `file` over, also on failure. */
struct sink *otlp_writer_create(struct catalog *catalog, struct outfile *file);
