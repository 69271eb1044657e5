#include "user/eventlog/backlog.h"

#include <fcntl.h>
#include <sys/param.h>

#include "user/base/heap.h"
#include "user/base/outfile.h"

enum {
	MEMORY_LIMIT = 4 << 20, /* For copies, and again for the windows of all runs. */
	LARGEST_WINDOW = 32 << 10,
	SMALLEST_WINDOW = 512,
};

struct run {
	uint64_t next; /* The first byte not yet in the window. */
	uint64_t end;
	byte_vec window;
	size_t taken;
	/* The next event, once it has been found at `taken`. */
	struct event head;
	size_t head_size;
};

struct backlog {
	const struct framing *framing;
	bool copies;
	int file;
	uint64_t file_start;
	uint64_t spilled; /* Copies before this offset are in the file, and the rest in `recent`. */
	byte_vec recent;

	struct {
		uint64_t start;
		uint64_t end; /* 0 if there is none. */
		uint64_t first_time;
		uint64_t last_time;
	} growing;
	time_heap runs; /* By the time of their next events, and then by their place. */
	size_t open_windows;
};

static void free_run(struct run *run)
{
	vec_free(&run->window);
	free(run);
}

struct backlog *backlog_create(const struct framing *framing, int file, uint64_t file_start)
{
	struct backlog *backlog = xcalloc(1, sizeof(*backlog));

	backlog->framing = framing;
	backlog->copies = file < 0;
	backlog->file = file;
	backlog->file_start = file < 0 ? 0 : file_start;
	return backlog;
}

void backlog_destroy(struct backlog *backlog)
{
	if (!backlog)
		return;
	if (backlog->copies)
		close_at(&backlog->file);
	vec_for_each(item, &backlog->runs)
		free_run(item->source);
	vec_free(&backlog->runs);
	vec_free(&backlog->recent);
	free(backlog);
}

static void seal_run(struct backlog *backlog)
{
	if (!backlog->growing.end)
		return;

	struct run *run = xcalloc(1, sizeof(*run));

	run->next = backlog->growing.start;
	run->end = backlog->growing.end;
	heap_push(&backlog->runs,
		  (struct heap_item){ backlog->growing.first_time, run->next, run });
	backlog->growing.end = 0;
}

/* A live stream takes its events as it goes, and must not keep what it has taken. */
static void drop_taken_copies(struct backlog *backlog)
{
	uint64_t needed = backlog->growing.end ? backlog->growing.start : backlog->spilled;

	vec_for_each(item, &backlog->runs)
		needed = MIN(needed, ((struct run *)item->source)->next);
	if (needed)
		fallocate(backlog->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			  (off_t)needed);
}

static int spill(struct backlog *backlog)
{
	const char *directory = secure_getenv("TMPDIR");

	if (!directory || !*directory)
		directory = "/var/tmp";
	if (backlog->file < 0) {
		AUTO_FREE char *path = xasprintf("%s/stackprof-XXXXXX", directory);

		backlog->file = mkostemp(path, O_CLOEXEC);
		if (backlog->file >= 0)
			unlink(path);
	}
	if (backlog->file < 0 ||
	    write_all(backlog->file, backlog->recent.items, backlog->recent.count))
		return fail_errno("cannot put samples aside in %s (TMPDIR) to sort them",
				  directory);
	backlog->spilled += backlog->recent.count;
	backlog->recent.count = 0;
	if (backlog->open_windows || !backlog->runs.count)
		drop_taken_copies(backlog);
	return 0;
}

int backlog_add(struct backlog *backlog, uint64_t time, struct cursor raw, uint64_t offset)
{
	if (backlog->copies) {
		offset = backlog->spilled + backlog->recent.count;
		put_bytes(&backlog->recent, raw.at, cursor_left(&raw));
	}
	if (time < backlog->growing.last_time)
		seal_run(backlog);
	if (!backlog->growing.end) {
		backlog->growing.start = offset;
		backlog->growing.first_time = time;
	}
	backlog->growing.end = offset + cursor_left(&raw);
	backlog->growing.last_time = time;
	return backlog->recent.count >= MEMORY_LIMIT ? spill(backlog) : 0;
}

static int refill(struct backlog *backlog, struct run *run)
{
	byte_vec *window = &run->window;

	backlog->open_windows += !window->items;
	if (run->taken) {
		window->count -= run->taken;
		memmove(window->items, window->items + run->taken, window->count);
		run->taken = 0;
	}

	size_t share =
		MIN(MAX(MEMORY_LIMIT / backlog->open_windows, SMALLEST_WINDOW), LARGEST_WINDOW);
	ssize_t size = (ssize_t)MIN(share, run->end - run->next);

	vec_reserve(window, (size_t)size);
	if (backlog->copies && run->next >= backlog->spilled)
		memcpy(window->items + window->count,
		       backlog->recent.items + (run->next - backlog->spilled), (size_t)size);
	else
		size = pread(backlog->file, window->items + window->count, (size_t)size,
			     (off_t)(backlog->file_start + run->next));
	if (size <= 0)
		return size ? fail_errno("cannot read") : fail("it shrank while it was being read");
	window->count += (size_t)size;
	run->next += (uint64_t)size;
	return 0;
}

/* Finds the run's next event, unless it has ended. */
static int find_head(struct backlog *backlog, struct run *run)
{
	for (;;) {
		struct cursor bytes =
			cursor_from(cursor_over(run->window.items, run->window.count), run->taken);
		size_t before = cursor_left(&bytes);
		int found = framing_take_event(backlog->framing, &bytes, &run->head);

		if (found < 0)
			return -1;
		if (found && event_needs_order(&run->head)) {
			run->head_size = before - cursor_left(&bytes);
			return 0;
		}
		run->taken += before - cursor_left(&bytes);
		if (!found && run->next == run->end)
			return 0;
		if (!found && refill(backlog, run))
			return -1;
	}
}

int backlog_take(struct backlog *backlog, uint64_t until, const struct event **ret)
{
	time_heap *runs = &backlog->runs;

	seal_run(backlog);
	while (runs->count && runs->items[0].time <= until) {
		struct run *run = runs->items[0].source;

		if (run->head_size) {
			run->taken += run->head_size;
			run->head_size = 0;
			*ret = &run->head;
			return 1;
		}
		if (find_head(backlog, run))
			return -1;
		if (run->head_size) {
			heap_postpone_first(runs, run->head.time);
		} else {
			free_run(run);
			backlog->open_windows--;
			heap_remove_first(runs);
		}
	}
	return 0;
}
