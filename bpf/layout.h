/* From an address in the current process to its region and its rule, through the arena. */
#pragma once

#include "bpf/maps.h"
#include "bpf/table.h"

enum {
	REGION_SEARCH_STEPS = ARENA_CELL_BITS + 1
};

static __always_inline struct shard *arena_shard(__u32 address)
{
	__u32 index = address >> ARENA_CELL_BITS;

	return bpf_map_lookup_elem(&arena, &index);
}

static __always_inline const union cell *shard_cell(struct shard *shard, __u32 address)
{
	__u32 index = address % (1 << ARENA_CELL_BITS);

	return bpf_map_lookup_elem(shard, &index);
}

static __always_inline struct layout_slot *slot_of(__u32 pid)
{
	__u32 index = pid % LAYOUT_SLOTS;

	return bpf_map_lookup_elem(&layout_slots, &index);
}

/* Copies the process's slot. False if user space has not supplied one for this program run. */
static __always_inline bool find_layout(__u32 pid, __u64 identity, struct layout_slot *layout)
{
	struct layout_slot *slot = slot_of(pid);

	if (!slot)
		return false;
	*layout = *slot;
	asm volatile("" ::: "memory"); /* It is the copy that must be checked. */
	return layout->check == layout_check(layout, identity);
}

/*
 * Finds the first region that ends after `address`. The searches are global functions so that
 * the verifier goes through each of them once.
 */
__noinline int find_region(const struct layout_slot *layout, __u64 address, struct region *region)
{
	if (!layout || !region)
		return false;

	struct shard *shard = arena_shard(layout->regions);
	__u32 low = layout->regions;
	__u32 high = low + layout->region_count;

	if (!shard)
		return false;
	for (int i = 0; i < REGION_SEARCH_STEPS && low < high; i++) {
		__u32 middle = low + (high - low) / 2;
		const union cell *cell = shard_cell(shard, middle);

		if (!cell)
			return false;
		if (cell->region.start + cell->region.size <= address)
			low = middle + 1;
		else
			high = middle;
	}

	const union cell *found = shard_cell(shard, low);

	if (!found || low - layout->regions >= layout->region_count)
		return false;
	*region = found->region;
	return true;
}

__noinline __u64 find_rule(const struct region *region, __u64 pc)
{
	if (!region)
		return rule_of_kind(RULE_PENDING).bits;
	struct shard *shard = arena_shard(region->table.blocks);

	if (!shard)
		return rule_of_kind(RULE_PENDING).bits;
	return table_find_rule(shard, &region->table, pc - region->start + region->table_offset)
		.bits;
}
