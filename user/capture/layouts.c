#include "user/capture/layouts.h"

#include <sys/param.h>

#include "user/capture/generated.h"

/* Code that is in no region, as that of a file yet to be opened, is handed over to user space. */
static bool describe_region(const struct mapping *mapping, enum rule_kind for_generated,
			    struct region *region)
{
	const struct mapped_file *file = mapping->file;

	*region = (struct region){ mapping->start, MIN(mapping->end - mapping->start, UINT32_MAX),
				   .table.rules = for_generated };
	if (file->state != FILE_OPENED || !mapped_file_is_settled(file))
		return file->state == FILE_GENERATED;

	const struct unwind_table *table = &file->binary->table;

	region->table.rules = RULE_NONE;
	if (!table->cells)
		return true;

	uint64_t start = MAX(mapping->start - file->bias, table->start);
	uint64_t end = MIN(mapping->end - file->bias, table->end);

	*region = (struct region){ start + file->bias, end - start, start - table->start,
				   table->address };
	return start < end;
}

static bool continues(const struct region *first, const struct region *second)
{
	return first->start + first->size == second->start &&
	       first->size <= UINT32_MAX - second->size && !first->table.blocks &&
	       !second->table.blocks && first->table.rules == second->table.rules;
}

static struct extent build(const struct tracked_process *process, struct arena *arena)
{
	/* Other generators may keep no frames, which takes a closer look than the kernel has. */
	enum rule_kind for_generated =
		jit_runtime_of(&process->mappings) ? RULE_FP_CHAIN : RULE_GENERAL;
	VEC(union cell) cells = { 0 };
	union cell cell;

	vec_for_each(mapping, &process->mappings) {
		mapping->is_published = mapped_file_is_settled(mapping->file);
		if (!describe_region(mapping, for_generated, &cell.region))
			continue;
		if (cells.count && continues(&vec_last(&cells)->region, &cell.region))
			vec_last(&cells)->region.size += cell.region.size;
		else
			vec_push(&cells, cell);
	}

	struct extent extent =
		cells.count ? arena_allocate(arena, cells.count) : (struct extent){ 0 };

	if (extent.cells)
		memcpy(arena_cell(arena, extent.address), cells.items, cells.count * sizeof(cell));
	vec_free(&cells);
	return extent;
}

void layout_publish(struct tracked_process *process, struct arena *arena, struct layout_slot *slots)
{
	if (!process->layout_is_current) {
		layout_withdraw(process, arena, slots);
		process->layout = build(process, arena);
		process->layout_is_current = true;
	}
	if (!process->layout.cells)
		return;

	struct layout_slot slot = {
		.regions = process->layout.address,
		.region_count = process->layout.cells,
		.epoch = process->epoch,
		.serial = process->layout.serial,
		.has_runtime_settings = process->has_runtime_settings,
	};

	slot.check = layout_check(&slot, process->identity);
	atomic_thread_fence(memory_order_release);
	slots[process->pid % LAYOUT_SLOTS] = slot;
}

void layout_withdraw(struct tracked_process *process, struct arena *arena,
		     struct layout_slot *slots)
{
	size_t index = process->pid % LAYOUT_SLOTS;

	if (process->layout.cells && slots[index].regions == process->layout.address)
		slots[index].check = 0;
	arena_release(arena, &process->layout);
	process->layout_is_current = false;
}
