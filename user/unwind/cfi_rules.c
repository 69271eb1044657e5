#include "user/unwind/cfi_rules.h"

#include <dwarf.h>
#include <sys/param.h>

enum {
	PLT_ENTRY_SIZE = 16,
	X86_64_SIGNAL_SP = 160,
};

static bool skip_bytes(struct cursor *expression, const uint8_t *bytes, size_t size)
{
	const void *found = cursor_take(expression, size);

	return found && !memcmp(found, bytes, size);
}

#define SKIP(expression, ...) \
	skip_bytes(expression, (const uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

/* Matches "*(register + offset)" and leaves the cursor after it. */
static bool skip_load(struct cursor *expression, uint8_t column, int64_t *offset)
{
	if (!SKIP(expression, DW_OP_breg0 + column))
		return false;
	*offset = cursor_sleb(expression);
	return SKIP(expression, DW_OP_deref);
}

static bool is_saved_at_fp(const struct cfi_column *column)
{
	struct cursor expression = cfi_expression(column);

	return column->kind == COLUMN_AT_EXPRESSION &&
	       SKIP(&expression, DW_OP_breg0 + COLUMN_FP, 0) && !cursor_left(&expression);
}

/* Sets `offset` to 0 if the value is still in its register. */
static bool find_slot(const struct cfi_column *column, int64_t *offset)
{
	*offset = column->kind == COLUMN_AT_OFFSET ? column->value : 0;
	return *offset || column->kind == COLUMN_SAME || column->kind == COLUMN_UNDEFINED;
}

static enum rule_kind kind_for_register(enum rule_kind first, uint64_t column)
{
	return column < COLUMN_COUNT ? first + saved_position_of(column) : RULE_GENERAL;
}

/* Matches "*(sp + offset + 8 * register) + 8". */
static enum rule_kind classify_indexed(struct cursor expression, int64_t *offset)
{
	if (!SKIP(&expression, DW_OP_breg0 + COLUMN_SP))
		return RULE_GENERAL;
	*offset = cursor_sleb(&expression);

	uint8_t column = cursor_u8(&expression) - DW_OP_breg0;
	bool matches = SKIP(&expression, 0, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref,
			    DW_OP_plus_uconst, 8);

	return matches && !cursor_left(&expression) ? kind_for_register(RULE_SP_INDEXED, column)
						    : RULE_GENERAL;
}

static enum rule_kind classify_cfa(const struct cfi_row *row, int64_t *offset)
{
	if (row->cfa.kind == COLUMN_UNDEFINED)
		return RULE_NONE;
	if (row->cfa.kind == COLUMN_IS_OFFSET) {
		*offset = row->cfa.value;
		if (row->cfa_register == COLUMN_SP)
			return RULE_SP;
		return row->cfa_register == COLUMN_FP
			       ? RULE_FP
			       : kind_for_register(RULE_REGISTER, row->cfa_register);
	}

	struct cursor from_sp = cfi_expression(&row->cfa);
	struct cursor from_fp = from_sp;

	if (skip_load(&from_sp, COLUMN_SP, offset) && SKIP(&from_sp, DW_OP_plus_uconst, 8) &&
	    !cursor_left(&from_sp))
		return RULE_SP_INDIRECT;
	if (skip_load(&from_fp, COLUMN_FP, offset) && !cursor_left(&from_fp) &&
	    is_saved_at_fp(&row->columns[COLUMN_FP]))
		return RULE_FP_INDIRECT;
	return classify_indexed(cfi_expression(&row->cfa), offset);
}

static bool is_kernel_signal_frame(const struct cfi_row *row)
{
#ifdef ARCH_X86_64
	struct cursor expression = cfi_expression(&row->cfa);
	int64_t offset;

	return row->cfa.kind == COLUMN_IS_EXPRESSION &&
	       skip_load(&expression, COLUMN_SP, &offset) && offset == X86_64_SIGNAL_SP;
#else
	return true;
#endif
}

static struct rule rule_of_row(const struct cfi_row *row, const struct cfi_common *common)
{
	const struct cfi_column *return_column = &row->columns[common->return_column];
	int64_t offset = 0;
	int64_t saved_return;
	int64_t saved_fp = 0;

	if (return_column->kind == COLUMN_UNDEFINED)
		return rule_of_kind(RULE_ROOT);
	if (common->is_signal_frame)
		return rule_of_kind(is_kernel_signal_frame(row) ? RULE_SIGNAL : RULE_GENERAL);

	enum rule_kind kind = classify_cfa(row, &offset);

	if (kind == RULE_NONE || kind == RULE_GENERAL)
		return rule_of_kind(kind);
	if (row->columns[COLUMN_SP].kind != COLUMN_SAME ||
	    !find_slot(return_column, &saved_return) ||
	    (kind == RULE_SP_INDIRECT && saved_return != -8) ||
	    (!saved_return && common->return_column != COLUMN_RETURN) ||
	    (kind != RULE_FP_INDIRECT && !find_slot(&row->columns[COLUMN_FP], &saved_fp)))
		return rule_of_kind(RULE_GENERAL);
	return rule_from_offsets(kind, offset, saved_return, saved_fp);
}

/*
 * Linkers describe all of a lazy x86-64 PLT with one expression: "sp + 8, and 8 more once the
 * entry has pushed its index". Returns where in an entry that is so, or 0 for any other row.
 */
static unsigned int plt_push_end(const struct cfi_row *row)
{
	struct cursor expression = cfi_expression(&row->cfa);

	if (row->cfa.kind != COLUMN_IS_EXPRESSION ||
	    !SKIP(&expression, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and))
		return 0;

	unsigned int place = cursor_u8(&expression) - DW_OP_lit0;
	bool matches = SKIP(&expression, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus);

	return matches && !cursor_left(&expression) && place < PLT_ENTRY_SIZE ? place : 0;
}

static void add_plt_rows(const struct cfi_program *program, unsigned int push_end,
			 struct rows *rows)
{
	uint64_t end = MIN(program->end, rows->end);

	for (uint64_t at = MAX(program->start, rows->start); at < end;) {
		unsigned int place = at % PLT_ENTRY_SIZE;
		bool pushed = place >= push_end;

		rows_add(rows, at, rule_from_offsets(RULE_SP, pushed ? 16 : 8, -8, 0), !place);
		at += MIN((pushed ? PLT_ENTRY_SIZE : push_end) - place, end - at);
	}
}

void cfi_add_rows(struct cfi_program *program, struct rows *rows)
{
	for (bool first = true; cfi_program_next(program); first = false) {
		unsigned int push_end = plt_push_end(&program->row);

		if (push_end)
			add_plt_rows(program, push_end, rows);
		else
			rows_add(rows, program->start, rule_of_row(&program->row, program->common),
				 first);
	}
	/* During its final system call, a signal trampoline's pc is just past its end. */
	rows_add_kind(rows, program->end + program->common->is_signal_frame, RULE_NONE, false);
}
