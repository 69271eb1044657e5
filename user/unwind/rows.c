#include "user/unwind/rows.h"

enum {
	MOST_RULES = 1 << (32 - ROW_RULE_SHIFT),
	RULE_OFFSET_LIMIT = 1 << 23,
};

void rows_init(struct rows *rows, uint64_t start, uint64_t end)
{
	*rows = (struct rows){ .start = start, .end = end, .last_address = start };
	rows_add_kind(rows, start, RULE_NONE, false);
}

void rows_deinit(struct rows *rows)
{
	vec_free(&rows->blocks);
	vec_free(&rows->rows);
	vec_free(&rows->rules);
	intmap_free(&rows->rule_numbers);
}

/* Rule 0 is RULE_NONE, which stands in for any past the limit. */
static uint32_t number_of(struct rows *rows, struct rule rule)
{
	uint32_t known = intmap_get(&rows->rule_numbers, rule.bits);

	if (known || rows->rules.count == MOST_RULES)
		return known ? known - 1 : 0;
	vec_push(&rows->rules, rule);
	intmap_put(&rows->rule_numbers, rule.bits, rows->rules.count);
	return rows->rules.count - 1;
}

static void reach_block(struct rows *rows, uint64_t block)
{
	while (rows->blocks.count <= block)
		vec_push(&rows->blocks, rows->rows.count);
}

__attribute__((flatten)) void rows_add(struct rows *rows, uint64_t address, struct rule rule,
				       bool starts_function)
{
	if (address < rows->last_address || address >= rows->end)
		return;

	uint64_t offset = address - rows->start;
	uint32_t number = number_of(rows, rule);
	uint32_t row = number << ROW_RULE_SHIFT | (starts_function ? ROW_STARTS_FUNCTION : 0) |
		       offset % TABLE_BLOCK_SIZE;

	if (rows->rows.count && address == rows->last_address) {
		*vec_last(&rows->rows) = row;
	} else if (!rows->rows.count || starts_function ||
		   *vec_last(&rows->rows) >> ROW_RULE_SHIFT != number) {
		reach_block(rows, offset / TABLE_BLOCK_SIZE);
		vec_push(&rows->rows, row);
		rows->last_address = address;
	}
}

void rows_add_kind(struct rows *rows, uint64_t address, enum rule_kind kind, bool starts_function)
{
	rows_add(rows, address, rule_of_kind(kind), starts_function);
}

void rows_finish(struct rows *rows)
{
	reach_block(rows, (rows->end - rows->start) / TABLE_BLOCK_SIZE + 1);
}

static bool fits_slot(int64_t offset)
{
	return offset % 8 == 0 && offset / 8 >= INT16_MIN && offset / 8 <= INT16_MAX;
}

struct rule rule_from_offsets(enum rule_kind kind, int64_t cfa, int64_t saved_return,
			      int64_t saved_fp)
{
	if (cfa < -RULE_OFFSET_LIMIT || cfa >= RULE_OFFSET_LIMIT || !fits_slot(saved_return) ||
	    !fits_slot(saved_fp))
		return rule_of_kind(RULE_GENERAL);
	return (struct rule){
		.kind = kind,
		.offset = (int32_t)cfa,
		.return_slot = (int16_t)(saved_return / 8),
		.fp_slot = (int16_t)(saved_fp / 8),
	};
}
