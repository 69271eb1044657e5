/*
 * Each line is "START SIZE NAME", the numbers in hex, and a later line overrides an earlier one.
 * Only the ranges are held in memory, each with its line's offset: a name is read when it is
 * asked for. Each refresh adds a layer of ranges, and layers of like size are merged, so a map
 * that keeps growing is not sorted again each time. Where there is no room for this index, the file
 * is read again for each list of addresses, and only the ranges that cover those are held.
 */
#include "symbolize/perf_map.h"

#include <ctype.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "symbolize/range_map.h"
#include "user/base/clock.h"
#include "user/base/interner.h"

enum {
	MAX_LINE = 4096, /* The rest of a longer name is dropped. */
	READ_SIZE = 1 << 16,
	/* Past either limit the oldest lines are forgotten, which never makes a name wrong. */
	MAX_UNREAD_BYTES = 128 << 20,
	MAX_RANGES = 1 << 20,
	MAX_NEW_LAYER = MAX_RANGES / 8,
	FINGERPRINT_BYTES = 256,
};

/* File times and process start times both come from clocks that tick coarsely. */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)

struct perf_map {
	struct root *root;
	uint32_t pid;
	uint32_t uid;
	uint64_t started_ns;
	int fd;
	struct stat status; /* As of the last read. */
	uint64_t offset;
	bool in_long_line;
	uint64_t fingerprint; /* Of the bytes before `offset`, to notice a map written afresh. */
	VEC(struct range_map) layers; /* Oldest first. */
	size_t limit;
	bool is_dropped;
	size_t room_for_index; /* The least limit at which to make it again. */
	char *name;
};

/* In ascending order. */
struct wanted {
	const uint64_t *addresses;
	size_t count;
};

struct line {
	uint64_t start;
	uint64_t end;
	const char *name;
	size_t name_length;
};

struct perf_map *perf_map_create(struct root *root, uint32_t pid, uint32_t uid, uint64_t started_ns)
{
	struct perf_map *map = xcalloc(1, sizeof(*map));

	map->root = root_ref(root);
	map->pid = pid;
	map->uid = uid;
	map->started_ns = started_ns;
	map->fd = -1;
	map->limit = SIZE_MAX;
	return map;
}

static void start_over(struct perf_map *map)
{
	uint64_t size = (uint64_t)map->status.st_size;

	vec_for_each(layer, &map->layers)
		range_map_free(layer);
	vec_free(&map->layers);
	map->offset = size - MIN(size, MAX_UNREAD_BYTES);
	map->in_long_line = map->offset != 0;
}

void perf_map_destroy(struct perf_map *map)
{
	if (!map)
		return;
	start_over(map);
	close_at(&map->fd);
	root_unref(map->root);
	free(map->name);
	free(map);
}

/* Reads a number with the blanks around it. */
static bool parse_hex(const char **at, const char *end, uint64_t *number)
{
	const char *c = *at;

	while (c < end && isblank((unsigned char)*c))
		c++;
	if (end - c > 2 && c[0] == '0' && (c[1] == 'x' || c[1] == 'X'))
		c += 2;

	const char *first_digit = c;

	for (*number = 0; c < end && isxdigit((unsigned char)*c) && !(*number >> 60); c++)
		*number = *number << 4 | (uint64_t)(*c <= '9' ? *c - '0' : (*c | ' ') - 'a' + 10);
	if (c == first_digit || c == end || !isblank((unsigned char)*c))
		return false;
	while (c < end && isblank((unsigned char)*c))
		c++;
	*at = c;
	return true;
}

static bool parse_line(const char *text, const char *end, struct line *line)
{
	uint64_t size;

	end = MIN(end, text + MAX_LINE);
	while (end > text && isspace((unsigned char)end[-1]))
		end--;
	if (!parse_hex(&text, end, &line->start) || !parse_hex(&text, end, &size))
		return false;
	line->end = line->start + size;
	line->name = text;
	line->name_length = (size_t)(end - text);
	return *text != 0;
}

static size_t range_count(const struct perf_map *map)
{
	size_t count = 0;

	for (size_t i = 0; i < map->layers.count; i++)
		count += map->layers.items[i].ranges.count;
	return count;
}

size_t perf_map_memory(const struct perf_map *map)
{
	return range_count(map) * sizeof(struct range);
}

void perf_map_set_limit(struct perf_map *map, size_t memory)
{
	map->limit = memory;
}

void perf_map_drop_index(struct perf_map *map)
{
	if (!map->layers.count)
		return;
	map->room_for_index = perf_map_memory(map);
	map->is_dropped = true;
	start_over(map);
}

bool perf_map_has_index(const struct perf_map *map)
{
	return !map->is_dropped;
}

/* Takes over the ranges of `fresh`. */
static void add_layer(struct perf_map *map, struct range_map *fresh)
{
	while (map->layers.count) {
		struct range_map *older = vec_last(&map->layers);

		if (older->ranges.count > 2 * fresh->ranges.count ||
		    older->ranges.count >= MAX_NEW_LAYER)
			break;
		vec_append(&fresh->ranges, older->ranges.items, older->ranges.count);
		range_map_free(older);
		map->layers.count--;
	}
	range_map_finish(fresh);
	vec_push(&map->layers, *fresh);
	*fresh = (struct range_map){ 0 };
	while (range_count(map) > MAX_RANGES) {
		range_map_free(&map->layers.items[0]);
		memmove(map->layers.items, map->layers.items + 1,
			--map->layers.count * sizeof(*map->layers.items));
	}
}

static size_t count_below(const struct wanted *wanted, uint64_t address)
{
	size_t low = 0;

	for (size_t high = wanted->count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (wanted->addresses[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* With both ends at wanted addresses, a layer has at most two ranges for each of them. */
static bool trim_to_wanted(struct line *line, const struct wanted *wanted)
{
	size_t first = count_below(wanted, line->start);

	if (first == wanted->count || wanted->addresses[first] >= line->end)
		return false;
	line->start = wanted->addresses[first];
	line->end = wanted->addresses[count_below(wanted, line->end) - 1] + 1;
	return true;
}

/* Returns how many bytes were used. A last line with no newline is still being written. */
static size_t parse_lines(struct perf_map *map, const char *text, size_t size,
			  const struct wanted *wanted, struct range_map *fresh)
{
	size_t used = 0;

	while (used < size) {
		const char *newline = memchr(text + used, '\n', size - used);
		struct line line;

		if (!newline && size - used < MAX_LINE)
			break;
		if (!map->in_long_line && parse_line(text + used, newline ?: text + size, &line) &&
		    (!wanted || trim_to_wanted(&line, wanted)))
			range_map_add(fresh, line.start, line.end, map->offset + used);
		map->in_long_line = !newline;
		used = newline ? (size_t)(newline + 1 - text) : size;
	}
	return used;
}

/* For all addresses if `wanted` is NULL. True if any range was added. */
static bool read_lines(struct perf_map *map, const struct wanted *wanted)
{
	AUTO_FREE char *buffer = xreallocarray(NULL, READ_SIZE, 1);
	struct range_map fresh = { 0 };
	bool added = false;

	while (map->offset < (uint64_t)map->status.st_size) {
		ssize_t size = pread(map->fd, buffer, READ_SIZE, (off_t)map->offset);
		size_t used = size > 0 ? parse_lines(map, buffer, (size_t)size, wanted, &fresh) : 0;

		if (!used)
			break;
		map->offset += used;
		added |= fresh.ranges.count != 0;
		if (fresh.ranges.count >= MAX_NEW_LAYER)
			add_layer(map, &fresh);

		size_t memory = perf_map_memory(map) + range_map_memory(&fresh);

		if (!wanted && memory > map->limit) {
			/* The margin keeps the attempts that fail few. */
			map->room_for_index = memory + memory / 8;
			map->is_dropped = true;
			start_over(map);
			range_map_free(&fresh);
			return true;
		}
	}
	if (fresh.ranges.count)
		add_layer(map, &fresh);
	return added;
}

static uint64_t take_fingerprint(const struct perf_map *map)
{
	char tail[FINGERPRINT_BYTES];
	size_t wanted = MIN(sizeof(tail), map->offset);
	ssize_t size = pread(map->fd, tail, wanted, (off_t)(map->offset - wanted));

	return hash_bytes(tail, size > 0 ? (size_t)size : 0);
}

/* True if the path now leads to another file. One that was deleted stays in use. */
static bool open_if_new(struct perf_map *map)
{
	char path[32];
	struct stat status;

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", map->pid);

	AUTO_CLOSE int fd = root_open_file(map->root, path);

	if (fd < 0 || fstat(fd, &status) || (status.st_uid != map->uid && status.st_uid != 0) ||
	    timespec_ns(status.st_mtim) + CLOCK_SLACK_NS < map->started_ns)
		return false;
	if (map->fd >= 0 && status.st_dev == map->status.st_dev &&
	    status.st_ino == map->status.st_ino)
		return false;
	close_at(&map->fd);
	map->fd = take_fd(&fd);
	return true;
}

bool perf_map_refresh(struct perf_map *map)
{
	bool replaced = open_if_new(map);
	struct stat status;

	if (map->fd < 0 || fstat(map->fd, &status))
		return false;
	if (!replaced && status.st_size == map->status.st_size &&
	    timespec_ns(status.st_mtim) == timespec_ns(map->status.st_mtim))
		return false;
	if (replaced || status.st_size < map->status.st_size)
		map->room_for_index = 0;
	map->status = status;
	if (map->is_dropped)
		return true;

	uint64_t size = (uint64_t)status.st_size;

	replaced = replaced || size < map->offset || size - map->offset > MAX_UNREAD_BYTES ||
		   take_fingerprint(map) != map->fingerprint;
	if (replaced)
		start_over(map);

	bool added = read_lines(map, NULL);

	map->fingerprint = take_fingerprint(map);
	return added || replaced;
}

bool perf_map_exists(const struct perf_map *map)
{
	return map->fd >= 0;
}

static const char *read_name(struct perf_map *map, uint64_t offset, uint64_t address)
{
	char text[MAX_LINE];
	ssize_t size = pread(map->fd, text, sizeof(text), (off_t)offset);
	struct line line;

	/* The file may have been rewritten since the refresh, so the range is checked again. */
	if (size <= 0 ||
	    !parse_line(text, memchr(text, '\n', (size_t)size) ?: text + size, &line) ||
	    address < line.start || address >= line.end)
		return NULL;
	free(map->name);
	map->name = xstrndup(line.name, line.name_length);
	return map->name;
}

const char *perf_map_lookup(struct perf_map *map, uint64_t address)
{
	for (size_t i = map->layers.count; i-- > 0;) {
		const struct range *range = range_map_find(&map->layers.items[i], address);

		if (range)
			return read_name(map, range->value, address);
	}
	return NULL;
}

void perf_map_lookup_all(struct perf_map *map, const uint64_t *addresses, size_t count,
			 perf_map_answer *answer, void *context)
{
	if (map->is_dropped && map->limit >= map->room_for_index) {
		map->is_dropped = false;
		start_over(map);
		read_lines(map, NULL);
		map->fingerprint = take_fingerprint(map);
	}
	if (map->is_dropped) {
		start_over(map);
		read_lines(map, &(struct wanted){ addresses, count });
	}
	for (size_t i = 0; i < count; i++)
		answer(context, addresses[i], perf_map_lookup(map, addresses[i]));
	if (map->is_dropped)
		start_over(map);
}
