#include "user/view/source_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "user/base/clock.h"
#include "user/base/text.h"

enum {
	LARGEST_SOURCE_MB = 64,
	TAB_WIDTH = 4,
};

static int load(struct source_file *source, const char *path)
{
	struct stat status;

	/* Opening a device can do harm, and opening a FIFO can wait for ever. */
	if (stat(path, &status))
		return fail_errno("cannot read %s", path);
	if (!S_ISREG(status.st_mode) || status.st_size > LARGEST_SOURCE_MB << 20)
		return fail("%s is not a regular file of at most %d MB", path, LARGEST_SOURCE_MB);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	vec_reserve(&source->text, (size_t)status.st_size + 1);

	ssize_t size = fd < 0 ? -1 : read(fd, source->text.items, (size_t)status.st_size);

	if (size < 0)
		return fail_errno("cannot read %s", path);
	source->text.count = (size_t)size;
	source->changed_ns = timespec_ns(status.st_mtim);

	const char *text = buffer_string(&source->text);
	size_t start = strncmp(text, BYTE_ORDER_MARK, 3) ? 0 : 3;

	/* Compilers take a lone carriage return for the end of a line too. */
	for (size_t at = start; at < source->text.count; at++) {
		if (at == start)
			vec_push(&source->line_starts, at);
		if (text[at] == '\n' || (text[at] == '\r' && text[at + 1] != '\n'))
			start = at + 1;
	}
	return 0;
}

int source_file_load(struct source_file *source, const char *path, const char *directory)
{
	*source = (struct source_file){ 0 };
	if (strlen(path) >= PATH_MAX)
		return fail("the source's path is over the limit of %d bytes", PATH_MAX - 1);
	for (const char *tail = path; directory && tail; tail = strchr(tail + 1, '/')) {
		AUTO_FREE char *candidate = xasprintf("%s/%s", directory, tail);

		if (!load(source, candidate))
			return 0;
	}
	return load(source, path);
}

void source_file_free(struct source_file *source)
{
	vec_free(&source->text);
	vec_free(&source->line_starts);
}

void source_file_put_line(const struct source_file *source, uint32_t number, byte_vec *out)
{
	if (!number || number > source->line_starts.count)
		return;

	const uint8_t *line = source->text.items + source->line_starts.items[number - 1];

	for (size_t column = 0; *line && *line != '\n' && *line != '\r'; line++) {
		do {
			put_byte(out, *line == '\t' ? ' ' : *line);
			column += !utf8_is_continuation(*line);
		} while (*line == '\t' && column % TAB_WIDTH);
	}
}
