#include "user/record/origin_names.h"

#include "symbolize/perf_map.h"

struct origin_names {
	uint64_t generation;
	process_id process;
	struct perf_map *perf_map;
	uint64_t refreshed_batch;
	struct intmap generated;
};

process_id origin_process(struct naming *naming, struct origin *origin)
{
	struct catalog *catalog = naming->catalog;

	if (!origin->names)
		origin->names = xcalloc(1, sizeof(*origin->names));
	if (origin->names->generation != naming->generation) {
		struct process process = {
			.pid = origin->pid,
			.name = catalog_add_string(catalog, origin->name),
			.executable = catalog_add_string(catalog, origin->executable),
			.cgroup = catalog_add_string(catalog, origin->cgroup),
			.container = catalog_add_string(catalog, origin->container),
		};

		origin->names->generation = naming->generation;
		origin->names->process = catalog_add_process(catalog, &process);
		intmap_free(&origin->names->generated);
	}
	return origin->names->process;
}

frame_id origin_generated_frame(struct naming *naming, struct origin *origin, uint64_t address)
{
	struct origin_names *names = origin->names;

	if (!names->perf_map)
		names->perf_map = perf_map_create(origin->root, origin->innermost_pid, origin->uid,
						  origin->started_ns);
	if (names->refreshed_batch != naming->batch && perf_map_refresh(names->perf_map))
		intmap_free(&names->generated);
	names->refreshed_batch = naming->batch;

	frame_id id = intmap_get(&names->generated, address);

	if (!id) {
		const char *name = perf_map_lookup(names->perf_map, address);
		struct frame frame = {
			.name = catalog_add_string(naming->catalog,
						   name ? name : "[generated code]"),
			.kind = FRAME_JIT,
		};

		id = catalog_add_frame(naming->catalog, &frame);
		intmap_put(&names->generated, address, id);
	}
	return id;
}

void origin_retire(struct naming *naming, struct origin *origin)
{
	struct origin_names *names = origin->names;

	if (names && names->perf_map) {
		if (!perf_map_exists(names->perf_map))
			findings_add_note(naming->findings,
					  "%s ran generated code that has no names; %s",
					  origin->name, origin->perf_map_advice);
		perf_map_destroy(names->perf_map);
	}
	if (names)
		intmap_free(&names->generated);
	free(names);
	origin_destroy(origin);
}
