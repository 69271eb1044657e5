#include "symbolize/origin.h"

#include <stdarg.h>

void origin_note(struct origin *origin, const char *format, ...)
{
	char text[1024];
	va_list args;

	if (origin->first_note)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	origin->first_note = xstrdup(text);
	if (origin->options->note)
		origin->options->note(origin->options->context, origin->path, text);
}
