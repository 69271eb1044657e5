/* A sink that writes eventlogs one after another, and outlasts a full disk. */
#pragma once

#include "user/export/series.h"
#include "user/model/sink.h"

struct rotation {
	/* A file ends at the first of these that it reaches. Each is 0 for no limit. */
	uint64_t interval_ns;
	uint64_t size;
	struct retention retention;
};

struct rotation_totals {
	uint64_t files;
	uint64_t unwritten_samples;
};

/* All but the catalog and the totals is copied. */
struct sink *rotation_create(const struct catalog *catalog, const struct series *series,
			     const struct rotation *rotation, struct rotation_totals *totals);
