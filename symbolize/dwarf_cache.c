#include "symbolize/dwarf_cache.h"

#include <sys/param.h>
#include <sys/queue.h>

#include "symbolize/origin.h"

enum {
	LEAST_WINDOW_BITS = 12
};

enum outcome {
	NEVER_READ,
	READABLE,
	UNREADABLE,
};

struct dwarf_index {
	TAILQ_ENTRY(dwarf_index) link;
	struct dwarf_unit *unit;
	uint64_t last_lookup;
	uint64_t address; /* One in its window. */
	size_t memory;
	bool has_scopes;
	bool has_lines;
	struct dwarf_scopes scopes;
	struct dwarf_lines lines;
};

struct dwarf_cache {
	TAILQ_HEAD(, dwarf_index) oldest_first;
	size_t limit;
	size_t memory;
	uint64_t lookup;
	uint64_t address;
};

struct dwarf_cache *dwarf_cache_create(size_t limit)
{
	struct dwarf_cache *cache = xcalloc(1, sizeof(*cache));

	TAILQ_INIT(&cache->oldest_first);
	cache->limit = limit;
	return cache;
}

void dwarf_cache_destroy(struct dwarf_cache *cache)
{
	free(cache);
}

size_t dwarf_cache_memory(const struct dwarf_cache *cache)
{
	return cache->memory;
}

void dwarf_cache_begin_lookup(struct dwarf_cache *cache, uint64_t address)
{
	cache->address = address;
	cache->lookup++;
}

static struct dwarf_cache *cache_of(const struct dwarf_unit *unit)
{
	return unit->file->context->origin->dwarf_cache;
}

void dwarf_unit_forget(struct dwarf_unit *unit)
{
	struct dwarf_index *index = take_pointer(unit->index);

	if (!index)
		return;
	TAILQ_REMOVE(&cache_of(unit)->oldest_first, index, link);
	cache_of(unit)->memory -= index->memory;
	dwarf_scopes_free(&index->scopes);
	dwarf_lines_free(&index->lines);
	free(index);
}

void dwarf_cache_trim(struct dwarf_cache *cache, size_t memory)
{
	while (cache->memory > memory) {
		const struct dwarf_index *oldest = TAILQ_FIRST(&cache->oldest_first);

		if (oldest->last_lookup == cache->lookup)
			return;
		dwarf_unit_forget(oldest->unit);
	}
}

static void recount(struct dwarf_index *index)
{
	struct dwarf_cache *cache = cache_of(index->unit);

	cache->memory -= index->memory;
	index->memory = sizeof(*index) + dwarf_scopes_memory(&index->scopes) +
			dwarf_lines_memory(&index->lines);
	cache->memory += index->memory;
	dwarf_cache_trim(cache, cache->limit);
}

static struct dwarf_index *use(struct dwarf_unit *unit)
{
	struct dwarf_cache *cache = cache_of(unit);

	if (unit->index && unit->window_bits &&
	    (unit->index->address ^ cache->address) >> unit->window_bits)
		dwarf_unit_forget(unit);
	if (unit->index) {
		TAILQ_REMOVE(&cache->oldest_first, unit->index, link);
	} else {
		unit->index = xcalloc(1, sizeof(*unit->index));
		unit->index->unit = unit;
	}
	TAILQ_INSERT_TAIL(&cache->oldest_first, unit->index, link);
	unit->index->last_lookup = cache->lookup;
	unit->index->address = cache->address;
	return unit->index;
}

/* False if it is as narrow as can be. */
static bool narrow_window(struct dwarf_unit *unit)
{
	const struct dwarf_context *context = unit->file->context;
	int bits = unit->window_bits
			   ?: 64 - __builtin_clzll((context->code_end - context->code_start) | 1);

	if (bits <= LEAST_WINDOW_BITS)
		return false;
	unit->window_bits = (uint8_t)MAX(bits - 3, LEAST_WINDOW_BITS);
	return true;
}

/* Each leaves nothing behind if it fails. */
static int read_scopes(struct dwarf_index *index)
{
	if (!dwarf_scopes_read(&index->scopes, index->unit))
		return 0;
	dwarf_scopes_free(&index->scopes);
	return -1;
}

static int read_lines(struct dwarf_index *index)
{
	if (!dwarf_lines_read(&index->lines, index->unit))
		return 0;
	dwarf_lines_free(&index->lines);
	return -1;
}

/* A unit pays for its work once, however often it has to be read again. */
static enum outcome run_job(struct dwarf_index *index, int (*job)(struct dwarf_index *index),
			    enum outcome so_far)
{
	struct dwarf_unit *unit = index->unit;
	struct dwarf_context *context = unit->file->context;
	int status;

	do {
		uint64_t mask =
			unit->window_bits ? (UINT64_C(1) << unit->window_bits) - 1 : UINT64_MAX;

		context->window_start = index->address & ~mask;
		context->window_end = MIN(index->address | mask, UINT64_MAX - 1) + 1;
		context->work = so_far == NEVER_READ ? -context->free_work : INT64_MIN;
		context->is_out_of_memory = false;
		status = job(index);
		context->work_left -= MAX(context->work, 0);
	} while (status && context->is_out_of_memory && narrow_window(unit));
	recount(index);
	return status ? UNREADABLE : READABLE;
}

void dwarf_note_unreadable(const struct dwarf_context *context)
{
	origin_note(context->origin,
		    "some or all of its DWARF cannot be read, so names come from ELF symbols: %s",
		    error_message());
}

const struct dwarf_scopes *dwarf_unit_scopes(struct dwarf_unit *unit)
{
	struct dwarf_context *context = unit->file->context;
	struct dwarf_cache *cache = cache_of(unit);
	struct dwarf_index *index = use(unit);

	if (index->has_scopes || unit->scopes_outcome == UNREADABLE)
		return &index->scopes;
	/* An index is seldom larger than its unit. */
	dwarf_cache_trim(cache, cache->limit - MIN(cache->limit, unit->end - unit->offset));
	/* Only this look-up's units can be left above the limit; LTO makes one span many. */
	if (cache->memory > context->memory) {
		fail("an address has too many units for --max-memory; raise that");
		dwarf_note_unreadable(context);
		return &index->scopes;
	}
	index->has_scopes = true;
	unit->scopes_outcome = run_job(index, read_scopes, unit->scopes_outcome);
	if (unit->scopes_outcome == UNREADABLE)
		dwarf_note_unreadable(context);
	return &index->scopes;
}

const struct dwarf_lines *dwarf_unit_lines(struct dwarf_unit *unit)
{
	struct dwarf_context *context = unit->file->context;
	struct dwarf_index *index = use(unit);

	if (index->has_lines || unit->lines_outcome == UNREADABLE)
		return &index->lines;
	index->has_lines = true;
	unit->lines_outcome = run_job(index, read_lines, unit->lines_outcome);
	if (unit->lines_outcome == UNREADABLE)
		origin_note(context->origin, "some lines are unknown: %s", error_message());
	return &index->lines;
}
