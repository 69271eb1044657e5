#include "user/eventlog/backlog.h"

#include <fcntl.h>
#include <sys/param.h>

#include "user/base/outfile.h"

enum {
	MEMORY_LIMIT = 4 << 20, /* For copies, and again for the windows of all runs. */
	LARGEST_WINDOW = 48 << 10,
	SMALLEST_WINDOW = 512,
};

struct run {
	uint64_t time;	/* No event left in it is earlier. */
	uint64_t start; /* Also its rank among runs of equal time. */
	uint64_t next;	/* The first byte not yet in the window. */
	uint64_t end;
	byte_vec window;
	size_t taken;
};

struct backlog {
	const struct framing *framing;
	bool copies;
	int file;
	uint64_t file_start;
	uint64_t spilled; /* Copies before this offset are in the file, and the rest in `recent`. */
	byte_vec recent;

	struct run growing;
	uint64_t latest_time; /* In the growing run. */
	VEC(struct run *) heap;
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
	vec_for_each(run, &backlog->heap)
		free_run(*run);
	vec_free(&backlog->heap);
	vec_free(&backlog->recent);
	free(backlog);
}

static bool is_earlier(const struct run *a, const struct run *b)
{
	return a->time != b->time ? a->time < b->time : a->start < b->start;
}

static void seal_run(struct backlog *backlog)
{
	if (!backlog->growing.end)
		return;

	struct run *run = xcalloc(1, sizeof(*run));
	size_t at = backlog->heap.count;

	*run = backlog->growing;
	vec_extend(&backlog->heap, 1);
	for (; at && is_earlier(run, backlog->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		backlog->heap.items[at] = backlog->heap.items[(at - 1) / 2];
	backlog->heap.items[at] = run;
	backlog->growing = (struct run){ 0 };
}

/* Restores the heap after its first run has changed. Returns whether that is still the first. */
static bool sift_down(struct backlog *backlog)
{
	struct run **runs = backlog->heap.items;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < backlog->heap.count; at = child) {
		if (child + 1 < backlog->heap.count && is_earlier(runs[child + 1], runs[child]))
			child++;
		if (!is_earlier(runs[child], runs[at]))
			break;

		struct run *later = runs[at];

		runs[at] = runs[child];
		runs[child] = later;
	}
	return !at;
}

/* A live stream takes its events as it goes, and must not keep what it has taken. */
static void drop_taken_copies(struct backlog *backlog)
{
	uint64_t needed = backlog->growing.end ? backlog->growing.start : backlog->spilled;

	vec_for_each(run, &backlog->heap)
		needed = MIN(needed, (*run)->next);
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
	if (backlog->open_windows || !backlog->heap.count)
		drop_taken_copies(backlog);
	return 0;
}

int backlog_add(struct backlog *backlog, uint64_t time, struct cursor raw, uint64_t offset)
{
	if (backlog->copies) {
		offset = backlog->spilled + backlog->recent.count;
		put_bytes(&backlog->recent, raw.at, cursor_left(&raw));
	}
	if (time < backlog->latest_time)
		seal_run(backlog);
	if (!backlog->growing.end)
		backlog->growing = (struct run){ .time = time, .start = offset, .next = offset };
	backlog->growing.end = offset + cursor_left(&raw);
	backlog->latest_time = time;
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

/* Finds the run's next event without taking it. Returns its size, 0 at the run's end, or -1. */
static ssize_t peek(struct backlog *backlog, struct run *run, struct event *ret)
{
	for (;;) {
		struct cursor bytes =
			cursor_from(cursor_over(run->window.items, run->window.count), run->taken);
		size_t before = cursor_left(&bytes);
		int found = framing_take_event(backlog->framing, &bytes, ret);

		if (found < 0)
			return -1;
		if (found && event_needs_order(ret))
			return (ssize_t)(before - cursor_left(&bytes));
		run->taken += before - cursor_left(&bytes);
		if (!found && run->next == run->end)
			return 0;
		if (!found && refill(backlog, run))
			return -1;
	}
}

int backlog_take(struct backlog *backlog, uint64_t until, struct event *ret)
{
	seal_run(backlog);
	while (backlog->heap.count && backlog->heap.items[0]->time <= until) {
		struct run *run = backlog->heap.items[0];
		ssize_t size = peek(backlog, run, ret);

		if (size < 0)
			return -1;
		if (!size) {
			free_run(run);
			backlog->open_windows--;
			backlog->heap.items[0] = backlog->heap.items[--backlog->heap.count];
			sift_down(backlog);
			continue;
		}
		run->time = ret->time;
		if (sift_down(backlog) && ret->time <= until) {
			run->taken += (size_t)size;
			return 1;
		}
	}
	return 0;
}
