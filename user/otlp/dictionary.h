/*
 * The dictionary of one request. Each entry is interned as its encoded bytes, so there are no
 * duplicates, the size is known at all times, and entries outlive a reset of the catalog.
 */
#pragma once

#include "user/base/buffer.h"
#include "user/otlp/schema.h"
#include "user/profile/locations.h"

struct otlp_dictionary {
	const struct catalog *catalog;
	struct interner tables[TABLE_END];
	size_t size; /* Encoded, roughly. */

	/* From the catalog's ids to indices. */
	idmap strings;
	idmap mappings;
	struct locations locations;
	VEC(uint32_t) location_indices;
	uint32_t frame_types[FRAME_MARKER + 2];

	byte_vec text;
	byte_vec inner;
	byte_vec message;
	byte_vec stack;
};

void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct catalog *catalog);
void otlp_dictionary_deinit(struct otlp_dictionary *dictionary);
/* Drops the catalog's ids, and keeps the entries. */
void otlp_dictionary_forget(struct otlp_dictionary *dictionary);

/* Each returns an index into its table. */
uint32_t otlp_add_string(struct otlp_dictionary *dictionary, const char *text);
uint32_t otlp_add_stack(struct otlp_dictionary *dictionary, const frame_id *frames, uint32_t depth);

/* Each appends an attribute's index to a packed list. Empty text is left out. */
void otlp_list_text(struct otlp_dictionary *dictionary, byte_vec *list, const char *key,
		    const char *text);
void otlp_list_integer(struct otlp_dictionary *dictionary, byte_vec *list, const char *key,
		       uint64_t value);

void otlp_dictionary_encode(const struct otlp_dictionary *dictionary, byte_vec *out);

/* Each writes the value field that attributes have both inside the dictionary and outside. */
void otlp_put_text_value(byte_vec *out, const char *text);
void otlp_put_number_value(byte_vec *out, unsigned int any_field, uint64_t value);
