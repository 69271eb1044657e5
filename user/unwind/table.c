#include "user/unwind/table.h"

#include <elf.h>
#include <sys/param.h>

#include "bpf/table.h"

#ifdef ARCH_X86_64
#define OWN_MACHINE EM_X86_64
#else
#define OWN_MACHINE EM_AARCH64
#endif

static _Atomic uint32_t tables_stored;

struct shard {
	const struct unwind_table *table;
};

static const union cell *shard_cell(struct shard *shard, __u32 address)
{
	return &shard->table->cells[address - shard->table->extent.address];
}

static size_t cells_for(size_t bytes)
{
	return howmany(bytes, sizeof(union cell));
}

int unwind_table_store(struct unwind_table *table, struct rows *rows, struct arena *arena)
{
	rows_finish(rows);
	const struct {
		__u32 *address;
		const void *bytes;
		size_t size;
	} arrays[] = {
		{ &table->address.rules, rows->rules.items,
		  rows->rules.count * sizeof(struct rule) },
		{ &table->address.blocks, rows->blocks.items,
		  rows->blocks.count * sizeof(uint32_t) },
		{ &table->address.rows, rows->rows.items, rows->rows.count * sizeof(uint32_t) },
	};
	size_t cells = 0;

	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++)
		cells += cells_for(arrays[i].size);
	table->extent = arena_allocate(arena, cells);
	if (!table->extent.cells)
		return fail("the kernel has no memory for its unwind table");
	table->cells = arena_cell(arena, table->extent.address);
	table->address.serial = ++tables_stored;

	uint32_t address = table->extent.address;

	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++) {
		*arrays[i].address = address;
		memcpy(arena_cell(arena, address), arrays[i].bytes, arrays[i].size);
		address += cells_for(arrays[i].size);
	}
	return 0;
}

int unwind_table_build(struct unwind_table *table, const struct image *image, struct arena *arena)
{
	struct rows rows;
	uint64_t offset;

	*table = (struct unwind_table){ .image = image };
	if (image_machine(image) != OWN_MACHINE || !image_is_64_bit(image))
		return fail("it is not 64-bit code for this machine");
	image_code_extent(image, &table->start, &table->end, &offset);
	if (table->end <= table->start || table->end - table->start > LARGEST_CODE_SPAN)
		return fail("it has no code, or its code spans more than 2 GB");
	rows_init(&rows, table->start, table->end);
	sources_add_rows(image, &rows, &table->sources);
	int result = unwind_table_store(table, &rows, arena);

	rows_deinit(&rows);
	return result;
}

void unwind_table_free(struct unwind_table *table, struct arena *arena)
{
	arena_release(arena, &table->extent);
	if (table->cfi)
		cfi_free(table->cfi);
	free(table->cfi);
	*table = (struct unwind_table){ 0 };
}

static bool covers(const struct unwind_table *table, uint64_t address)
{
	return table->cells && address >= table->start && address < table->end;
}

struct rule unwind_table_rule(const struct unwind_table *table, uint64_t address)
{
	if (!covers(table, address))
		return rule_of_kind(RULE_NONE);
	return table_find_rule(&(struct shard){ table }, &table->address, address - table->start);
}

uint64_t unwind_table_function_start(const struct unwind_table *table, uint64_t address)
{
	if (!covers(table, address) || unwind_table_rule(table, address).kind == RULE_RUNTIME)
		return address;

	struct shard shard = { table };
	uint32_t offset = address - table->start;
	uint32_t block = offset / TABLE_BLOCK_SIZE;

	/* Rule 0 is RULE_NONE, and the first row has it unless a function starts there. */
	for (uint32_t number = table_find_row(&shard, &table->address, offset);; number--) {
		uint32_t row = table_number(&shard, table->address.rows, number);

		while (table_number(&shard, table->address.blocks, block) > number)
			block--;
		if (row & ROW_STARTS_FUNCTION)
			return table->start + (uint64_t)block * TABLE_BLOCK_SIZE +
			       row % TABLE_BLOCK_SIZE;
		if (!number || !(row >> ROW_RULE_SHIFT))
			return address;
	}
}

const struct cfi *unwind_table_cfi(struct unwind_table *table)
{
	if (!table->cfi) {
		table->cfi = xcalloc(1, sizeof(*table->cfi));
		cfi_read(table->cfi, table->image, true);
	}
	return table->cfi;
}
