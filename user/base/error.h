/*
 * The one error convention. A function that fails records why with fail() or fail_errno() and
 * returns -1 or NULL. Its callers pass the failure up untouched, and whoever decides what it
 * means prints error_message() once. A message names the cause, its subject and the remedy.
 */
#pragma once

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Both return -1 and preserve errno. An argument may be error_message(), to add context. */
PRINTF_LIKE(1) int fail(const char *format, ...);
/* Appends the text of errno, and its remedy where that is always the same. */
PRINTF_LIKE(1) int fail_errno(const char *format, ...);

/* This thread's latest failure. */
const char *error_message(void);

/* One line on stderr under the program's name. Control characters are shown as '?'. */
PRINTF_LIKE(1) void tell_user(const char *format, ...);
