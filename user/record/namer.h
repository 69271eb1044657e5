/* The thread that takes messages from the outbox, names their frames and feeds the sink. */
#pragma once

#include "user/capture/sampler.h"
#include "user/model/sink.h"
#include "user/record/findings.h"
#include "user/record/memory_limit.h"

struct namer_options {
	struct outbox *outbox;
	const struct sampler *sampler;
	struct catalog *catalog;
	struct sink *sink; /* It has begun. */
	struct findings *findings;
	const char *const *debug_dirs;
	bool shows_interpreter;
	size_t names_budget;
	size_t catalog_budget;
	int niceness;
	const struct memory_limit *memory;
	const atomic_bool *should_hurry; /* Set to abandon downloads. */
};

struct namer *namer_start(const struct namer_options *options);
/* After the outbox is closed: waits for the thread and frees it. Fails if the sink did. */
int namer_finish(struct namer *namer);

/* Once the sink has failed, samples are thrown away and the recording should end. */
bool namer_has_failed(const struct namer *namer);
