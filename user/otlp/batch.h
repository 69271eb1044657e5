/* Gathers samples into one ExportProfilesServiceRequest, which is also a ProfilesData. */
#pragma once

#include "user/base/intmap.h"
#include "user/otlp/dictionary.h"
#include "user/otlp/resource.h"

struct otlp_event {
	uint64_t time_ns;
	uint64_t weight_ns;
	uint32_t profile;
	uint32_t stack;
	uint32_t attributes;
};

struct otlp_batch {
	struct catalog *catalog;
	pair_list common_attributes;
	enum profile_kind kind;
	uint64_t period_ns;

	struct otlp_dictionary dictionary;
	size_t kept_size;	  /* The memory that definitions may keep between requests. */
	struct interner profiles; /* A period, then an encoded resource. */
	struct interner attribute_lists; /* Packed indices. */
	size_t profiles_size;
	VEC(struct otlp_event) events; /* In time order. */

	struct interner threads;
	VEC(struct otlp_event) thread_events; /* What all the events of each thread share. */
};

/* Fails on a mistake in the environment. The batch must be deinitialised even so. */
int otlp_batch_init(struct otlp_batch *batch, struct catalog *catalog);
void otlp_batch_deinit(struct otlp_batch *batch);

void otlp_batch_begin(struct otlp_batch *batch, const struct stream_info *info);
void otlp_batch_add(struct otlp_batch *batch, const struct sample *sample);
/* Drops the catalog's ids, and keeps the samples. */
void otlp_batch_forget(struct otlp_batch *batch);

/* No less than that of the request, give or take a few bytes. */
size_t otlp_batch_size(const struct otlp_batch *batch);
/* When the period of the last sample ends. There must be one. */
uint64_t otlp_batch_end_ns(const struct otlp_batch *batch);

/* Writes the request and empties the batch. Every sample must lie in [start_ns, end_ns). */
void otlp_batch_take(struct otlp_batch *batch, uint64_t start_ns, uint64_t end_ns, byte_vec *out);
