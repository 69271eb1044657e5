#include "user/base/memory.h"

#include <stdarg.h>
#include <string.h>

static void *or_die(void *memory)
{
	if (!memory) {
		tell_user("out of memory; allow more, or take in less with -p, --from or --to");
		_exit(EXIT_FAILURE);
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return or_die(calloc(count ? count : 1, size));
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
	return or_die(reallocarray(memory, count ? count : 1, size));
}

char *xstrdup(const char *text)
{
	return or_die(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return or_die(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return or_die(length < 0 ? NULL : text);
}
