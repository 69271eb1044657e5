/* What the machine must offer. Each check fails with the cause and the remedy. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

int require_kernel(void);
/* The same for any kernel, given the `release` and `version` of its uname(). */
int require_kernel_named(const char *release, const char *version);
int require_btf(void);
int require_privileges(void);
int require_own_procfs(void);
int require_frequency(uint32_t hertz);

bool has_capability(int capability);
