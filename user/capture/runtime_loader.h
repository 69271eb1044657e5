/* Loads the runtimes' walkers into the running sampler, the first time that one is needed. */
#pragma once

#include "user/capture/sampler.h"

/* All zeroes but the sampler is ready for use. */
struct runtime_loader {
	const struct sampler *sampler;
	struct runtimes_bpf *skeleton; /* NULL until it is loaded. */
	bool has_been_tried;
};

void runtime_loader_deinit(struct runtime_loader *loader);

/* Returns the map of settings, or -1 if the kernel will not have the walkers; that is said once. */
int runtime_loader_load(struct runtime_loader *loader);
