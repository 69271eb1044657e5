#include "user/profile/timeline.h"

#include "user/base/clock.h"

/* Doubles to 10 ms, 20 ms and so on. */
#define SHORTEST_SLOT_NS (10 * NS_PER_MS / 8)

uint64_t timeline_slot_ns(const struct timeline *timeline)
{
	return SHORTEST_SLOT_NS << timeline->doublings;
}

static void add_cell(struct timeline *timeline, struct timeline_cell cell)
{
	uint32_t *latest = idmap_at(&timeline->latest_cells, cell.entry);

	if (*latest && timeline->cells.items[*latest - 1].slot == cell.slot) {
		timeline->cells.items[*latest - 1].weight += cell.weight;
		return;
	}
	vec_push(&timeline->cells, cell);
	*latest = (uint32_t)timeline->cells.count;
}

/* Works in place: merging never writes ahead of what it has read. */
static void merge_pairs(struct timeline *timeline)
{
	size_t count = timeline->cells.count;

	timeline->doublings++;
	timeline->cells.count = 0;
	timeline->latest_cells.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct timeline_cell cell = timeline->cells.items[i];

		cell.slot /= 2;
		add_cell(timeline, cell);
	}
}

void timeline_add(struct timeline *timeline, uint64_t elapsed_ns, uint32_t entry, uint64_t weight)
{
	while (elapsed_ns / timeline_slot_ns(timeline) >= TIMELINE_SLOTS)
		merge_pairs(timeline);
	add_cell(timeline,
		 (struct timeline_cell){ (uint32_t)(elapsed_ns / timeline_slot_ns(timeline)), entry,
					 weight });
}

void timeline_free(struct timeline *timeline)
{
	vec_free(&timeline->cells);
	vec_free(&timeline->latest_cells);
}
