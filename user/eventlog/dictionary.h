/* What the ids of one eventlog stand for. An id may be any number, and may be defined again. */
#pragma once

#include "user/base/cursor.h"
#include "user/base/intmap.h"
#include "user/eventlog/wire.h"
#include "user/model/catalog.h"

/* One entry of GHC's info-table provenance map, or a cost centre. Any string may be empty. */
struct provenance {
	const char *table_name;
	const char *label;
	const char *module;
	const char *span;
};

/* A second source of IPE entries, for ids that the log does not define. */
struct ipe_source {
	bool (*find)(struct ipe_source *source, uint64_t id, struct provenance *ret);
};

/* Beside the kinds of entry on the wire. */
enum {
	ENTRY_COST_CENTRE = 0,
	ENTRY_KINDS = 4,
};

struct location {
	struct frame frame;
	uint64_t name; /* In dialect A. */
	uint64_t file;
	bool has_name;
	bool has_strings; /* They were known when it was defined, and are in `frame`. */
	bool is_used;
};

struct cached_frame {
	uint64_t id;
	uint64_t name;
	uint32_t tag; /* The generation plus the kind of entry. */
	frame_id frame;
};

struct dictionary {
	struct catalog *catalog;
	struct ipe_source *ipe_source;
	bool is_ours; /* Frames are native unless marked. In GHC's own logs they are Haskell. */

	/* To an id of the catalog, or an index of `locations`, plus one. */
	struct intmap strings;
	struct intmap modules;
	struct intmap location_index;
	struct intmap provenances[2]; /* By ENTRY_COST_CENTRE and ENTRY_IPE. */
	VEC(struct location) locations;
	struct intmap undefined[ENTRY_KINDS]; /* Ids that were used all the same. */

	/* A definition that changes any frame starts a new generation, which empties the cache. */
	struct cached_frame *cache;
	uint32_t generation;
};

void dictionary_init(struct dictionary *dictionary, struct catalog *catalog,
		     struct ipe_source *ipe_source);
void dictionary_deinit(struct dictionary *dictionary);

void dictionary_define_string(struct dictionary *dictionary, uint64_t id, const void *bytes,
			      size_t size);
void dictionary_define_location(struct dictionary *dictionary, uint64_t id,
				struct location location);
/* The frame of a defined location, to be changed; NULL if there is none. */
struct frame *dictionary_edit_location(struct dictionary *dictionary, uint64_t id);
void dictionary_define_provenance(struct dictionary *dictionary, unsigned int kind, uint64_t id,
				  const struct provenance *provenance);

frame_id dictionary_resolve(struct dictionary *dictionary, unsigned int kind, uint64_t id,
			    uint64_t name);

#define FRAME_CACHE_BITS 16

/* For `name`, which only the located entries of dialect B have. */
#define NAME_IN_LOCATION UINT64_MAX

static inline frame_id dictionary_frame(struct dictionary *dictionary, unsigned int kind,
					uint64_t id, uint64_t name)
{
	/* IPE ids are aligned addresses and all others are dense, so neighbours never collide. */
	uint64_t hash = (kind == ENTRY_IPE ? id / 8 : id) + (kind << (FRAME_CACHE_BITS - 2));
	struct cached_frame *slot = &dictionary->cache[hash & ((1U << FRAME_CACHE_BITS) - 1)];
	uint32_t tag = dictionary->generation + kind;

	if (__builtin_expect(slot->id != id || slot->name != name || slot->tag != tag, 0))
		*slot = (struct cached_frame){ id, name, tag,
					       dictionary_resolve(dictionary, kind, id, name) };
	return slot->frame;
}
