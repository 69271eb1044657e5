/* What the ids of one eventlog stand for. An id may be any number, and may be defined again. */
#pragma once

#include "user/base/cursor.h"
#include "user/base/intmap.h"
#include "user/eventlog/dialect.h"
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
	uint64_t key;
	uint32_t tag; /* The generation plus the kind of entry. */
	frame_id frame;
};

/* A definition that changes any frame starts a new generation, which empties the cache. */
struct frame_cache {
	struct cached_frame *slots;
	uint32_t mask;
	uint32_t generation;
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

	struct frame_cache cache;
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

frame_id dictionary_frame(struct dictionary *dictionary, unsigned int kind, uint64_t id);
/*
 * Writes the frames of `count` entries at `to`, `to + step` and so on. False if the entries are
 * malformed.
 */
bool dictionary_decode(struct dictionary *dictionary, const struct cursor *entries, size_t count,
		       enum dialect dialect, frame_id *to, ptrdiff_t step);
