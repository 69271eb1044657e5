/* Parsers for the values of options. The comments give the type that `field` points to. */
#pragma once

#include <stdint.h>

#include "user/base/vec.h"

int parse_flag(const char *text, void *field);	   /* bool */
int parse_text(const char *text, void *field);	   /* const char *, not empty */
int parse_count(const char *text, void *field);	   /* uint32_t, above zero */
int parse_duration(const char *text, void *field); /* uint64_t nanoseconds, above zero */
int parse_size(const char *text, void *field);	   /* uint64_t bytes, above zero: 64K, 1.5G */
int parse_pids(const char *text, void *field);	   /* pid_list, which repeated options add to */

typedef VEC(uint32_t) pid_list;

int parse_number(const char *text, uint32_t least, uint32_t most, uint32_t *ret);
/* A duration that may be zero. */
int parse_time_span(const char *text, uint64_t *ret);
/* Returns the index of `text` in `choices`, which ends with NULL. */
int parse_choice(const char *text, const char *const *choices);
