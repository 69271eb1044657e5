/* Frames for kernel addresses. The addresses themselves go no further than this. */
#pragma once

#include "user/capture/sampler.h"
#include "user/record/naming.h"

struct kernel_namer {
	struct naming *naming;
	const struct sampler *sampler;
	uint64_t generation;
	uint64_t batch;
	struct intmap lasting;
	struct intmap passing; /* Modules and BPF programs come and go. */
};

void kernel_namer_deinit(struct kernel_namer *namer);
frame_id kernel_namer_frame(struct kernel_namer *namer, uint64_t address);
