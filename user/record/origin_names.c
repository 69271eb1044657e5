#include "user/record/origin_names.h"

#include <sys/param.h>

#include "symbolize/perf_map.h"

enum {
	IDLE_BATCHES = 8 /* After so many, a map's index makes way for that of one in use. */
};

struct origin_names {
	uint64_t generation;
	process_id process;
	struct perf_map *perf_map;
	uint64_t used_batch;
	struct intmap generated;
	size_t memory;
};

void origin_namer_deinit(struct origin_namer *namer)
{
	vec_free(&namer->with_maps);
}

static void recount(struct origin_namer *namer, struct origin_names *names)
{
	namer->memory -= names->memory;
	names->memory = perf_map_memory(names->perf_map) +
			names->generated.capacity * sizeof(struct intmap_entry);
	namer->memory += names->memory;
}

process_id origin_process(struct origin_namer *namer, struct origin *origin)
{
	const struct naming *naming = namer->naming;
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

static void drop_index(struct origin_namer *namer, struct origin_names *names)
{
	perf_map_drop_index(names->perf_map);
	recount(namer, names);
}

static void set_limit(struct origin_namer *namer, struct origin_names *names)
{
	size_t others = namer->memory - perf_map_memory(names->perf_map);

	perf_map_set_limit(names->perf_map, namer->budget - MIN(namer->budget, others));
}

struct learner {
	struct catalog *catalog;
	struct intmap *known;
};

static void learn(void *context, uint64_t address, const char *name)
{
	const struct learner *learner = context;
	struct frame frame = {
		.name = catalog_add_string(learner->catalog, name ?: "[generated code]"),
		.kind = FRAME_JIT,
	};

	intmap_put(learner->known, address, catalog_add_frame(learner->catalog, &frame));
}

/* So that a map without its index is read once for a batch, and not for each address. */
static void learn_batch(struct origin_namer *namer, struct origin *origin, struct learner *learner)
{
	address_list addresses =
		naming_new_addresses(namer->naming, RAW_GENERATED, origin, learner->known);

	vec_for_each(other, &namer->with_maps)
		if ((*other)->used_batch + IDLE_BATCHES < namer->naming->batch)
			drop_index(namer, *other);
	set_limit(namer, origin->names);
	perf_map_lookup_all(origin->names->perf_map, addresses.items, addresses.count, learn,
			    learner);
	vec_free(&addresses);
}

frame_id origin_generated_frame(struct origin_namer *namer, struct origin *origin, uint64_t address)
{
	struct origin_names *names = origin->names;

	if (!names->perf_map) {
		names->perf_map = perf_map_create(origin->root, origin->innermost_pid, origin->uid,
						  origin->started_ns);
		vec_push(&namer->with_maps, names);
	}
	if (names->used_batch != namer->naming->batch) {
		names->used_batch = namer->naming->batch;
		set_limit(namer, names);
		if (perf_map_refresh(names->perf_map))
			intmap_free(&names->generated);
		recount(namer, names);
	}

	struct learner learner = { namer->naming->catalog, &names->generated };
	frame_id id = intmap_get(&names->generated, address);

	if (id)
		return id;
	if (perf_map_has_index(names->perf_map))
		learn(&learner, address, perf_map_lookup(names->perf_map, address));
	else
		learn_batch(namer, origin, &learner);
	recount(namer, names);
	return intmap_get(&names->generated, address);
}

void origin_retire(struct origin_namer *namer, struct origin *origin)
{
	struct origin_names *names = origin->names;

	if (names && names->perf_map) {
		size_t index = 0;

		if (!perf_map_exists(names->perf_map))
			findings_add_note(namer->naming->findings,
					  "%s ran generated code that has no names; %s",
					  origin->name, origin->perf_map_advice);
		while (namer->with_maps.items[index] != names)
			index++;
		vec_remove(&namer->with_maps, index);
		namer->memory -= names->memory;
		perf_map_destroy(names->perf_map);
		intmap_free(&names->generated);
	}
	free(names);
	origin_destroy(origin);
}

static int least_recent_first(const void *left, const void *right)
{
	return COMPARE((*(struct origin_names *const *)left)->used_batch,
		       (*(struct origin_names *const *)right)->used_batch);
}

size_t origin_namer_give_up(struct origin_namer *namer, size_t wanted)
{
	size_t before = namer->memory;

	vec_sort(&namer->with_maps, least_recent_first);
	vec_for_each(names, &namer->with_maps)
		if (before - namer->memory < wanted)
			drop_index(namer, *names);
	vec_for_each(names, &namer->with_maps) {
		if (before - namer->memory >= wanted)
			return 0;
		intmap_free(&(*names)->generated);
		recount(namer, *names);
	}
	return wanted - MIN(wanted, before - namer->memory);
}
