/*
 * The dictionary of the request that is being gathered: the definitions that it uses, numbered
 * from one, and its stacks and attributes. It has no duplicates, and its size is known at all
 * times.
 */
#pragma once

#include "user/otlp/definitions.h"
#include "user/otlp/schema.h"

/* The definitions of one table that the request uses. */
struct otlp_selection {
	idmap indices;	  /* By the id of a definition; 0 if this request has not used it. */
	otlp_ids ids;	  /* In the order of their indices. */
	byte_vec encoded; /* Their entries, unless they are strings. */
};

struct otlp_dictionary {
	struct otlp_definitions definitions;

	struct otlp_selection tables[TABLE_END];
	/* These two tables have no definitions, and are interned as their encoded bytes. */
	struct interner attributes;
	struct interner stacks;
	uint32_t frame_types[RUST_FRAME_TYPE + 1];
	size_t size; /* Encoded, roughly. */

	otlp_ids stack;
	byte_vec inner;
	byte_vec message;
};

void otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct catalog *catalog);
void otlp_dictionary_deinit(struct otlp_dictionary *dictionary);

/* Each returns an index into its table. */
uint32_t otlp_add_string(struct otlp_dictionary *dictionary, const char *text);
uint32_t otlp_add_stack(struct otlp_dictionary *dictionary, const frame_id *frames, uint32_t depth);

/* Each appends an attribute's index to a packed list. Empty text is left out. */
void otlp_list_text(struct otlp_dictionary *dictionary, byte_vec *list, const char *key,
		    const char *text);
void otlp_list_integer(struct otlp_dictionary *dictionary, byte_vec *list, const char *key,
		       uint64_t value);

/* Writes the dictionary and empties it. The definitions stay if they fit in `kept_size`. */
void otlp_dictionary_take(struct otlp_dictionary *dictionary, size_t kept_size, byte_vec *out);

/* Each writes the value field that attributes have both inside the dictionary and outside. */
void otlp_put_text_value(byte_vec *out, const char *text);
void otlp_put_number_value(byte_vec *out, unsigned int any_field, uint64_t value);
