#include "symbolize/dwarf_cache.h"

#include <sys/param.h>
#include <sys/queue.h>

#include "symbolize/origin.h"

enum outcome {
	NEVER_READ,
	READABLE,
	UNREADABLE,
};

struct dwarf_index {
	TAILQ_ENTRY(dwarf_index) link;
	struct dwarf_unit *unit;
	uint64_t last_lookup;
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

void dwarf_cache_begin_lookup(struct dwarf_cache *cache)
{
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

	if (unit->index) {
		TAILQ_REMOVE(&cache->oldest_first, unit->index, link);
	} else {
		unit->index = xcalloc(1, sizeof(*unit->index));
		unit->index->unit = unit;
	}
	TAILQ_INSERT_TAIL(&cache->oldest_first, unit->index, link);
	unit->index->last_lookup = cache->lookup;
	return unit->index;
}

/* A unit pays for its work once, however often it has to be read again. */
static void begin_job(struct dwarf_context *context, enum outcome so_far)
{
	context->work = so_far == NEVER_READ ? 0 : INT64_MIN;
}

static enum outcome end_job(struct dwarf_context *context, int status)
{
	context->work_left -= MAX(context->work, 0);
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
	begin_job(context, unit->scopes_outcome);
	unit->scopes_outcome = end_job(context, dwarf_scopes_read(&index->scopes, unit));
	if (unit->scopes_outcome == UNREADABLE) {
		dwarf_note_unreadable(context);
		dwarf_scopes_free(&index->scopes);
	}
	index->has_scopes = true;
	recount(index);
	return &index->scopes;
}

const struct dwarf_lines *dwarf_unit_lines(struct dwarf_unit *unit)
{
	struct dwarf_context *context = unit->file->context;
	struct dwarf_index *index = use(unit);

	if (index->has_lines || unit->lines_outcome == UNREADABLE)
		return &index->lines;
	begin_job(context, unit->lines_outcome);
	unit->lines_outcome = end_job(context, dwarf_lines_read(&index->lines, unit));
	if (unit->lines_outcome == UNREADABLE) {
		origin_note(context->origin, "some lines are unknown: %s", error_message());
		dwarf_lines_free(&index->lines);
	}
	index->has_lines = true;
	recount(index);
	return &index->lines;
}
