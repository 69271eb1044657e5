#include "user/unwind/haskell_code.h"

#include <sys/param.h>

#include "user/base/intmap.h"
#include "user/unwind/cfi.h"
#include "user/unwind/references.h"

enum {
	SEARCHED_SIZE = 64 << 10,
	LAST_CLOSURE_TYPE = 65,
	MOST_C_CODE = 64 << 20,
	/*
	 * GarbageCollect and gcWorkerThread pass mark_root around, which calls evacuate. Their own
	 * callers do other work too.
	 */
	COLLECTOR_DISTANCE = 2,
};

/* Info tables lie among Haskell code: two small counts and a type, as instructions never are. */
bool holds_haskell_code(struct image_span code)
{
	struct cursor rest = cursor_from(code.bytes, -code.address % 8);

	for (size_t at = 0; at < SEARCHED_SIZE && cursor_left(&rest) >= 16; at += 8) {
		uint32_t pointers = cursor_le32(&rest);
		uint32_t others = cursor_le32(&rest);
		struct cursor next = rest;
		uint32_t type = cursor_le32(&next);

		if (pointers <= UINT16_MAX && others <= UINT8_MAX && type &&
		    type <= LAST_CLOSURE_TYPE)
			return true;
	}
	return false;
}

struct edge {
	const struct cfi_function *from;
	uint64_t to;
};

struct survey {
	const struct image *image;
	struct rts_functions *found;
	struct image_span constants;
	struct intmap starts;
	VEC(struct edge) edges;
	struct intmap distances; /* From a collector's function to one more than its distance. */
};

static void add_function(struct survey *survey, const struct cfi_function *function,
			 enum rts_role role)
{
	struct rts_functions *found = survey->found;

	if (found->count < MOST_RTS_FUNCTIONS)
		found->items[found->count++] =
			(struct rts_function){ function->start, function->start + function->size,
					       role };
}

static void add_collector(struct survey *survey, const struct cfi_function *function,
			  unsigned int distance)
{
	if (intmap_get(&survey->distances, function->start))
		return;
	intmap_put(&survey->distances, function->start, distance + 1);
	add_function(survey, function, RTS_COLLECTOR);
}

static bool is_message(const struct survey *survey, uint64_t address, const char *beginning)
{
	struct cursor rest =
		cursor_from(survey->constants.bytes, address - survey->constants.address);
	const void *text = cursor_take(&rest, strlen(beginning));

	return text && !memcmp(text, beginning, strlen(beginning));
}

/* Stripping leaves a function's error messages. */
static void note_reference(struct survey *survey, const struct cfi_function *function, uint64_t to)
{
	if (intmap_get(&survey->starts, to))
		vec_push(&survey->edges, (struct edge){ function, to });
	else if (is_message(survey, to, "evacuate: strange") ||
		 is_message(survey, to, "mark_closure: unimplemented"))
		add_collector(survey, function, 0);
	else if (is_message(survey, to, "schedule: invalid thread"))
		add_function(survey, function, RTS_SCHEDULER);
}

void rts_functions_find(const struct image *image, struct rts_functions *found)
{
	struct survey survey = { image, found, .constants = image_section(image, ".rodata") };
	reference_vec references = { 0 };
	size_t searched = 0;
	struct cfi cfi;

	found->count = 0;
	cfi_read(&cfi, image, false);
	vec_for_each(function, &cfi.functions)
		intmap_put(&survey.starts, function->start, true);
	vec_for_each(function, &cfi.functions) {
		if ((searched += function->size) > MOST_C_CODE)
			break;
		references_find(image, function->start, function->size, &references);
		vec_for_each(to, &references)
			note_reference(&survey, function, *to);
	}
	for (unsigned int distance = 1; distance <= COLLECTOR_DISTANCE; distance++)
		vec_for_each(edge, &survey.edges)
			if (intmap_get(&survey.distances, edge->to) == distance)
				add_collector(&survey, edge->from, distance);
	vec_free(&references);
	vec_free(&survey.edges);
	intmap_free(&survey.starts);
	intmap_free(&survey.distances);
	cfi_free(&cfi);
}
