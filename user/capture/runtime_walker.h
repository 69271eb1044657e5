/* The runtimes' walkers outside the kernel, for a thread that is not running. */
#pragma once

#include <stdint.h>

#include "bpf/abi.h"
#include "user/base/vec.h"

/* Appends the RUNTIME records that the kernel would have sent. */
void runtime_walker_run(const struct runtime_task *task, const struct runtime_settings *settings,
			uint32_t max_depth, byte_vec *records);
