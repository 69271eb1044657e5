#include "user/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "user/base/text.h"

enum {
	MESSAGE_SIZE = 2048
};

static _Thread_local char last_failure[MESSAGE_SIZE];

int fail(const char *format, ...)
{
	int saved = errno;
	char text[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(last_failure, text, sizeof(text));
	errno = saved;
	return -1;
}

static const char *remedy_for(int error)
{
	switch (error) {
	case ENOSPC:
	case EDQUOT:
		return "; free some space or write somewhere else";
	case EROFS:
		return "; write somewhere else";
	case EMFILE:
		return "; raise the limit with ulimit -n";
	case EPIPE:
		return "; the reading program has closed its end";
	default:
		return "";
	}
}

int fail_errno(const char *format, ...)
{
	int saved = errno;
	char text[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	errno = saved;
	return fail("%s: %s%s", text, strerror(saved), remedy_for(saved));
}

const char *error_message(void)
{
	return last_failure;
}

void tell_user(const char *format, ...)
{
	char text[MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_defuse(text);
	fprintf(stderr, "stackprof-bpf: %s\n", text);
}
