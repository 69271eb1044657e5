#include "user/eventlog/dictionary.h"

#include <inttypes.h>

#include "user/base/ghc_span.h"

static void empty_cache(struct dictionary *dictionary)
{
	free(dictionary->cache);
	dictionary->cache = xcalloc(1U << FRAME_CACHE_BITS, sizeof(*dictionary->cache));
	dictionary->generation = ENTRY_KINDS;
}

void dictionary_init(struct dictionary *dictionary, struct catalog *catalog,
		     struct ipe_source *ipe_source)
{
	*dictionary = (struct dictionary){ .catalog = catalog, .ipe_source = ipe_source };
	empty_cache(dictionary);
}

void dictionary_deinit(struct dictionary *dictionary)
{
	intmap_free(&dictionary->strings);
	intmap_free(&dictionary->modules);
	intmap_free(&dictionary->location_index);
	for (size_t i = 0; i < ARRAY_SIZE(dictionary->provenances); i++)
		intmap_free(&dictionary->provenances[i]);
	for (size_t i = 0; i < ARRAY_SIZE(dictionary->undefined); i++)
		intmap_free(&dictionary->undefined[i]);
	vec_free(&dictionary->locations);
	free(dictionary->cache);
}

static void start_generation(struct dictionary *dictionary)
{
	dictionary->generation += ENTRY_KINDS;
	if (!dictionary->generation)
		empty_cache(dictionary);
}

static void define(struct dictionary *dictionary, struct intmap *table, unsigned int kind,
		   uint64_t id, uint32_t value)
{
	uint64_t old = intmap_get(table, id);

	if (old ? old != value + 1 : intmap_get(&dictionary->undefined[kind], id) != 0)
		start_generation(dictionary);
	intmap_put(table, id, value + 1);
}

void dictionary_define_string(struct dictionary *dictionary, uint64_t id, const void *bytes,
			      size_t size)
{
	define(dictionary, &dictionary->strings, ENTRY_STRING, id,
	       catalog_add_bytes(dictionary->catalog, bytes, size));
}

static struct location *find_location(struct dictionary *dictionary, uint64_t id)
{
	uint64_t index = intmap_get(&dictionary->location_index, id);

	return index ? &dictionary->locations.items[index - 1] : NULL;
}

struct frame *dictionary_edit_location(struct dictionary *dictionary, uint64_t id)
{
	struct location *location = find_location(dictionary, id);

	if (location && location->is_used)
		start_generation(dictionary);
	return location ? &location->frame : NULL;
}

void dictionary_define_location(struct dictionary *dictionary, uint64_t id,
				struct location location)
{
	uint64_t file = intmap_get(&dictionary->strings, location.file);
	uint64_t name = location.has_name ? intmap_get(&dictionary->strings, location.name) : 1;

	location.frame.kind = dictionary->is_ours ? FRAME_NATIVE : FRAME_HASKELL;
	if (file && name) {
		location.frame.file = (string_id)file - 1;
		location.frame.name = (string_id)name - 1;
		location.has_strings = true;
	}
	if (dictionary_edit_location(dictionary, id)) {
		*find_location(dictionary, id) = location;
		return;
	}
	define(dictionary, &dictionary->location_index, ENTRY_LOCATED, id,
	       (uint32_t)dictionary->locations.count);
	vec_push(&dictionary->locations, location);
}

static frame_id add_provenance(struct catalog *catalog, uint64_t id,
			       const struct provenance *provenance)
{
	const char *label = *provenance->label ? provenance->label : provenance->table_name;
	AUTO_FREE char *name = *label ? xasprintf("%s:%s", provenance->module, label)
				      : xasprintf("0x%" PRIx64, id);
	struct ghc_span span = ghc_span_parse(provenance->span);
	struct frame frame = {
		.name = catalog_add_string(catalog, name),
		.file = catalog_add_bytes(catalog, provenance->span, span.file_length),
		.line = span.line,
		.column = span.column,
		.kind = FRAME_HASKELL,
	};

	return catalog_add_frame(catalog, &frame);
}

void dictionary_define_provenance(struct dictionary *dictionary, unsigned int kind, uint64_t id,
				  const struct provenance *provenance)
{
	define(dictionary, &dictionary->provenances[kind], kind, id,
	       add_provenance(dictionary->catalog, id, provenance));
}

static frame_id resolve_provenance(struct dictionary *dictionary, unsigned int kind, uint64_t id)
{
	struct ipe_source *source = kind == ENTRY_IPE ? dictionary->ipe_source : NULL;
	uint64_t known = intmap_get(&dictionary->provenances[kind], id);
	struct provenance provenance = { "", "", "", "" };

	if (known)
		return (frame_id)known - 1;
	if (!source || !source->find(source, id, &provenance))
		intmap_put(&dictionary->undefined[kind], id, 1);
	return add_provenance(dictionary->catalog, id, &provenance);
}

static string_id stand_in(struct dictionary *dictionary, unsigned int kind, uint64_t id)
{
	AUTO_FREE char *text = xasprintf("[undefined %s %" PRIu64 "]",
					 kind == ENTRY_STRING ? "string" : "location", id);

	intmap_put(&dictionary->undefined[kind], id, 1);
	return catalog_add_string(dictionary->catalog, text);
}

static string_id resolve_string(struct dictionary *dictionary, uint64_t id)
{
	uint64_t known = intmap_get(&dictionary->strings, id);

	return known ? (string_id)known - 1 : stand_in(dictionary, ENTRY_STRING, id);
}

static struct frame resolve_location(struct dictionary *dictionary, uint64_t id, uint64_t name)
{
	struct location *location = find_location(dictionary, id);

	if (!location) {
		struct frame frame = { .name = stand_in(dictionary, ENTRY_LOCATED, id),
				       .kind = dictionary->is_ours ? FRAME_NATIVE : FRAME_HASKELL };

		if (name != NAME_IN_LOCATION)
			frame.name = resolve_string(dictionary, name);
		return frame;
	}

	struct frame frame = location->frame;

	location->is_used = true;
	if (!location->has_strings)
		frame.file = resolve_string(dictionary, location->file);
	if (!location->has_strings || !location->has_name)
		frame.name = resolve_string(dictionary, location->has_name ? location->name : name);
	return frame;
}

frame_id dictionary_resolve(struct dictionary *dictionary, unsigned int kind, uint64_t id,
			    uint64_t name)
{
	struct frame frame = { .kind = dictionary->is_ours ? FRAME_MARKER : FRAME_HASKELL };

	if (kind == ENTRY_IPE || kind == ENTRY_COST_CENTRE)
		return resolve_provenance(dictionary, kind, id);
	if (kind == ENTRY_STRING)
		frame.name = resolve_string(dictionary, id);
	else
		frame = resolve_location(dictionary, id, name);
	return catalog_add_frame(dictionary->catalog, &frame);
}
