#include "user/eventlog/dictionary.h"

#include <inttypes.h>
#include <sys/param.h>

#include "user/base/ghc_span.h"

/* For the name of an entry that gives none: only the located ones of dialect B do. */
#define NAME_IN_LOCATION UINT64_MAX

enum {
	FEWEST_CACHE_SLOTS = 1 << 10,
	MOST_SLOTS_FOR_ADDRESSES = 1 << 17,
};

static void empty_cache(struct frame_cache *cache, size_t slots)
{
	free(cache->slots);
	*cache = (struct frame_cache){ xcalloc(slots, sizeof(*cache->slots)), (uint32_t)slots - 1,
				       ENTRY_KINDS };
}

void dictionary_init(struct dictionary *dictionary, struct catalog *catalog,
		     struct ipe_source *ipe_source)
{
	*dictionary = (struct dictionary){ .catalog = catalog, .ipe_source = ipe_source };
	empty_cache(&dictionary->cache, FEWEST_CACHE_SLOTS);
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
	free(dictionary->cache.slots);
}

static void start_generation(struct dictionary *dictionary)
{
	struct frame_cache *cache = &dictionary->cache;

	cache->generation += ENTRY_KINDS;
	if (!cache->generation)
		empty_cache(cache, cache->mask + 1UL);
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

	bool is_found = source && source->find(source, id, &provenance);
	frame_id frame = add_provenance(dictionary->catalog, id, &provenance);

	if (is_found)
		intmap_put(&dictionary->provenances[kind], id, frame + 1);
	else
		intmap_put(&dictionary->undefined[kind], id, 1);
	return frame;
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

static frame_id resolve(struct dictionary *dictionary, unsigned int kind, uint64_t id,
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

/* Info tables lie at least 16 bytes apart and other ids are dense, so neighbours never collide. */
static inline struct cached_frame *slot_of(struct frame_cache cache, unsigned int kind, uint64_t id)
{
	uint64_t index = kind == ENTRY_IPE ? id / 16 : kind == ENTRY_STRING ? ~id : id;

	return &cache.slots[index & cache.mask];
}

/* A located entry has two ids. The rare ones that do not fit in one key are not cached. */
static inline bool make_key(unsigned int kind, uint64_t id, uint64_t name, uint64_t *ret)
{
	*ret = kind == ENTRY_LOCATED ? (name + 1) << 32 | id : id;
	return kind != ENTRY_LOCATED || ((name + 1) | id) <= UINT32_MAX;
}

/* Addresses fall on the slots as if by chance, so they need more room than dense ids. */
static size_t slots_wanted(const struct dictionary *dictionary)
{
	size_t addresses =
		dictionary->provenances[ENTRY_IPE].count + dictionary->undefined[ENTRY_IPE].count;
	size_t strings = dictionary->is_ours ? 0 : dictionary->strings.count;

	return MIN(8 * addresses, MOST_SLOTS_FOR_ADDRESSES) + strings +
	       2 * dictionary->locations.count + dictionary->provenances[ENTRY_COST_CENTRE].count;
}

__attribute__((noinline)) static frame_id fill_slot(struct dictionary *dictionary,
						    unsigned int kind, uint64_t id, uint64_t name)
{
	struct frame_cache *cache = &dictionary->cache;
	frame_id frame = resolve(dictionary, kind, id, name);
	uint64_t key = 0;

	if (cache->mask < slots_wanted(dictionary))
		empty_cache(cache, 2 * (cache->mask + 1UL));
	if (make_key(kind, id, name, &key))
		*slot_of(*cache, kind, id) =
			(struct cached_frame){ key, cache->generation + kind, frame };
	return frame;
}

/* `cache` is the caller's copy of the dictionary's, which can stay in registers. */
static inline frame_id look_up(struct dictionary *dictionary, struct frame_cache *cache,
			       unsigned int kind, uint64_t id, uint64_t name)
{
	const struct cached_frame *slot = slot_of(*cache, kind, id);
	uint64_t key = 0;

	if (__builtin_expect(make_key(kind, id, name, &key) && slot->key == key &&
				     slot->tag == cache->generation + kind,
			     1))
		return slot->frame;

	frame_id frame = fill_slot(dictionary, kind, id, name);

	*cache = dictionary->cache;
	return frame;
}

frame_id dictionary_frame(struct dictionary *dictionary, unsigned int kind, uint64_t id)
{
	return look_up(dictionary, &dictionary->cache, kind, id, NAME_IN_LOCATION);
}

static inline uint64_t id_at(const uint8_t *bytes)
{
	return cursor_be64(&(struct cursor){ bytes, .end = bytes + sizeof(uint64_t) });
}

/* Most of a reader's time goes here. Entries of one kind come in runs, and each has a loop. */
bool dictionary_decode(struct dictionary *dictionary, const struct cursor *entries, size_t count,
		       enum dialect dialect, frame_id *to, ptrdiff_t step)
{
	struct frame_cache cache = dictionary->cache;
	const uint8_t *at = entries->at;
	const uint8_t *end = entries->end;
	ptrdiff_t index = 0;

	/* This test also covers a whole run of short entries. */
	while (count && (size_t)(end - at) >= count * SHORT_ENTRY_SIZE) {
		if (*at == ENTRY_IPE) {
			do {
				to[index] = look_up(dictionary, &cache, ENTRY_IPE, id_at(at + 1),
						    NAME_IN_LOCATION);
				index += step;
				at += SHORT_ENTRY_SIZE;
			} while (--count && *at == ENTRY_IPE);
		} else if (*at == ENTRY_LOCATED && dialect == DIALECT_B) {
			if (end - at < LONG_ENTRY_SIZE)
				break;
			do {
				to[index] = look_up(dictionary, &cache, ENTRY_LOCATED,
						    id_at(at + 9), id_at(at + 1));
				index += step;
				at += LONG_ENTRY_SIZE;
			} while (--count && end - at >= LONG_ENTRY_SIZE && *at == ENTRY_LOCATED);
		} else if (*at == ENTRY_STRING || *at == ENTRY_LOCATED) {
			to[index] =
				look_up(dictionary, &cache, *at, id_at(at + 1), NAME_IN_LOCATION);
			index += step;
			at += SHORT_ENTRY_SIZE;
			count--;
		} else {
			break;
		}
	}
	return !count;
}
