/* What `doctor` says. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* False if sampling cannot work. */
bool check_machine(FILE *out);
int check_process(FILE *out, uint32_t pid, const char *const *debug_dirs);
