#include "user/record/memory_limit.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>

#include "user/base/memory.h"

void memory_limit_init(struct memory_limit *limit, size_t bytes)
{
	*limit = (struct memory_limit){
		.bytes = bytes,
		.statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC),
	};
}

void memory_limit_deinit(struct memory_limit *limit)
{
	close_at(&limit->statm_fd);
}

/* Pages of files do not count: the kernel takes those back by itself. */
static size_t anonymous_bytes(const struct memory_limit *limit)
{
	char text[128] = { 0 };
	char *at = text;

	if (pread(limit->statm_fd, text, sizeof(text) - 1, 0) <= 0)
		return 0;
	at += strcspn(at, " ");

	size_t resident = strtoul(at, &at, 10);
	size_t from_files = strtoul(at, &at, 10);

	return (resident - from_files) * (size_t)getpagesize();
}

static size_t measure_excess(const struct memory_limit *limit, size_t room)
{
	size_t needed = anonymous_bytes(limit) + limit->in_kernel + room;

	return needed > limit->bytes ? needed - limit->bytes : 0;
}

size_t memory_limit_excess(const struct memory_limit *limit, size_t room)
{
	if (!measure_excess(limit, room))
		return 0;
	malloc_trim(0);
	return measure_excess(limit, room);
}
