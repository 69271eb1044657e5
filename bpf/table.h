/*
 * Look-up in an unwind table, compiled both for BPF and for the host. The file that includes it
 * supplies the arena.
 */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"

#define TABLE_INLINE static inline __attribute__((always_inline))

/* One table lies in one shard. NULL if the cell is not there. */
struct shard;
static const union cell *shard_cell(struct shard *shard, __u32 address);

TABLE_INLINE __u32 table_number(struct shard *shard, __u32 array, __u32 index)
{
	const union cell *cell = shard_cell(shard, array + index / 8);

	return cell ? cell->numbers[index % 8] : 0;
}

/* The number of the row that covers `offset`. */
TABLE_INLINE __u32 table_find_row(struct shard *shard, const struct table_address *table,
				  __u32 offset)
{
	__u32 block = offset >> TABLE_BLOCK_BITS;
	__u32 low = table_number(shard, table->blocks, block);
	__u32 high = table_number(shard, table->blocks, block + 1);

	for (int i = 0; i <= TABLE_BLOCK_BITS && low < high; i++) {
		__u32 middle = (low + high) / 2;
		__u32 row = table_number(shard, table->rows, middle);

		if (row % TABLE_BLOCK_SIZE <= offset % TABLE_BLOCK_SIZE)
			low = middle + 1;
		else
			high = middle;
	}
	return low - 1;
}

TABLE_INLINE struct rule table_find_rule(struct shard *shard, const struct table_address *table,
					 __u32 offset)
{
	__u32 row = table_number(shard, table->rows, table_find_row(shard, table, offset));
	__u32 index = row >> ROW_RULE_SHIFT;
	const union cell *cell = shard_cell(shard, table->rules + index / 4);

	return cell ? cell->rules[index % 4] : rule_of_kind(RULE_PENDING);
}
