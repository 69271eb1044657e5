/*
 * Allocation that cannot fail, and scope cleanup. Running out of memory ends the program, so a
 * size that comes from input must be bounded before it gets here.
 */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/base/error.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) \
	((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *memory, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1) char *xasprintf(const char *format, ...);

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_at)
#define AUTO_CLOSE CLEANUP(close_at)
#define AUTO_FCLOSE CLEANUP(fclose_at)

/* Hands a pointer out of its cleanup scope. */
#define take_pointer(variable)                            \
	({                                                \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void free_at(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_at(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved;
}

static inline void fclose_at(FILE **file)
{
	if (*file)
		fclose(*file);
}
