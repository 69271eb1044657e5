#include "symbolize/range_map.h"

#include <sys/param.h>

/* A binary heap with the greatest value on top. */
typedef VEC(struct range) range_heap;

static void heap_push(range_heap *heap, struct range range)
{
	size_t hole = heap->count;

	vec_extend(heap, 1);
	for (; hole && heap->items[(hole - 1) / 2].value < range.value; hole = (hole - 1) / 2)
		heap->items[hole] = heap->items[(hole - 1) / 2];
	heap->items[hole] = range;
}

static void heap_pop(range_heap *heap)
{
	struct range last = heap->items[--heap->count];
	size_t hole = 0;

	for (size_t child = 1; child < heap->count; child = 2 * hole + 1) {
		if (child + 1 < heap->count &&
		    heap->items[child + 1].value > heap->items[child].value)
			child++;
		if (heap->items[child].value <= last.value)
			break;
		heap->items[hole] = heap->items[child];
		hole = child;
	}
	heap->items[hole] = last;
}

void range_map_add(struct range_map *map, uint64_t start, uint64_t end, uint64_t value)
{
	struct range *last = map->ranges.count ? vec_last(&map->ranges) : NULL;

	if (start >= end)
		return;
	if (last && last->end == start && last->value == value)
		last->end = end;
	else
		vec_push(&map->ranges, { start, end, value });
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

void range_map_finish(struct range_map *map)
{
	struct range_map flat = { 0 };
	range_heap open = { 0 };
	const size_t count = map->ranges.count;
	const struct range *ranges = map->ranges.items;
	uint64_t position = 0;

	vec_sort(&map->ranges, compare_starts);
	for (size_t next = 0; next < count || open.count;) {
		if (!open.count)
			position = ranges[next].start;
		while (next < count && ranges[next].start <= position)
			heap_push(&open, ranges[next++]);

		uint64_t end =
			MIN(open.items[0].end, next < count ? ranges[next].start : UINT64_MAX);

		range_map_add(&flat, position, end, open.items[0].value);
		position = end;
		while (open.count && open.items[0].end <= position)
			heap_pop(&open);
	}
	vec_free(&open);
	range_map_free(map);
	*map = flat;
}

static int compare_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct range *range = item;

	return address < range->start ? -1 : address >= range->end;
}

const struct range *range_map_find(const struct range_map *map, uint64_t address)
{
	if (!map->ranges.count)
		return NULL;
	return bsearch(&address, map->ranges.items, map->ranges.count, sizeof(struct range),
		       compare_address);
}

size_t range_map_memory(const struct range_map *map)
{
	return map->ranges.count * sizeof(struct range);
}

void range_map_free(struct range_map *map)
{
	vec_free(&map->ranges);
}
