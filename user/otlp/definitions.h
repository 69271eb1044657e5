/*
 * The catalog's frames as OTLP tells them apart, with names that are valid UTF-8. Every request
 * must define all that it uses, so this does the hashing and cleaning once for them all. Entries
 * refer to one another by ids of their own, and so outlive a reset of the catalog. Id 0 is none.
 */
#pragma once

#include "user/base/buffer.h"
#include "user/profile/locations.h"

/* The types of frame are the kinds, and then this one. */
#define RUST_FRAME_TYPE (FRAME_MARKER + 1)

typedef VEC(uint32_t) otlp_ids;

struct otlp_line {
	uint32_t function; /* Stands for the pair of strings that follows. */
	uint32_t name;
	uint32_t file;
	uint32_t number;
	uint32_t column;
};

struct otlp_location {
	uint64_t address;
	uint32_t mapping;
	uint32_t frame_type;
	struct otlp_line lines[];
};

struct otlp_definitions {
	const struct catalog *catalog;
	struct interner strings;
	struct interner mappings; /* Each is a struct module, with ids of `strings`. */
	struct interner functions;
	struct interner locations;

	/* From the catalog's ids to ours. */
	idmap string_ids;
	struct locations chains;
	otlp_ids location_ids;

	byte_vec text;
	byte_vec location;
};

void otlp_definitions_init(struct otlp_definitions *definitions, const struct catalog *catalog);
void otlp_definitions_deinit(struct otlp_definitions *definitions);
size_t otlp_definitions_memory(const struct otlp_definitions *definitions);
/* Drops the catalog's ids, and keeps the entries. */
void otlp_definitions_forget(struct otlp_definitions *definitions);

uint32_t otlp_define_string(struct otlp_definitions *definitions, const char *text);
/* Appends the ids of a stack's locations. */
void otlp_define_stack(struct otlp_definitions *definitions, const frame_id *frames, uint32_t depth,
		       otlp_ids *ids);
