#include "user/unwind/cfi_program.h"

#include <dwarf.h>
#include <sys/param.h>

static void set_column(struct cfi_program *program, uint64_t number, struct cfi_column column)
{
	if (number < COLUMN_COUNT)
		program->row.columns[number] = column;
}

static void restore_column(struct cfi_program *program, uint64_t number)
{
	if (number < COLUMN_COUNT)
		program->row.columns[number] = program->initial.columns[number];
}

static int64_t factored(const struct cfi_program *program, uint64_t offset)
{
	return (int64_t)(offset * (uint64_t)program->common->data_factor);
}

static struct cfi_column column_of(enum column_kind kind, int64_t value)
{
	return (struct cfi_column){ .kind = kind, .value = value };
}

static struct cfi_column read_expression(struct cursor *code, enum column_kind kind)
{
	struct cursor bytes = cursor_split(code, cursor_uleb(code));

	return (struct cfi_column){ kind, cursor_left(&bytes), .expression = bytes.at };
}

/* The operand that follows the register's number in an instruction that sets its rule. */
static struct cfi_column read_column(struct cfi_program *program, uint8_t opcode)
{
	struct cursor *code = &program->code;

	switch (opcode) {
	case DW_CFA_offset_extended:
		return column_of(COLUMN_AT_OFFSET, factored(program, cursor_uleb(code)));
	case DW_CFA_offset_extended_sf:
		return column_of(COLUMN_AT_OFFSET, factored(program, cursor_sleb(code)));
	case DW_CFA_GNU_negative_offset_extended:
		return column_of(COLUMN_AT_OFFSET, factored(program, -cursor_uleb(code)));
	case DW_CFA_val_offset:
		return column_of(COLUMN_IS_OFFSET, factored(program, cursor_uleb(code)));
	case DW_CFA_val_offset_sf:
		return column_of(COLUMN_IS_OFFSET, factored(program, cursor_sleb(code)));
	case DW_CFA_register:
		return column_of(COLUMN_IN_REGISTER, (int64_t)cursor_uleb(code));
	case DW_CFA_expression:
		return read_expression(code, COLUMN_AT_EXPRESSION);
	case DW_CFA_val_expression:
		return read_expression(code, COLUMN_IS_EXPRESSION);
	case DW_CFA_undefined:
		return column_of(COLUMN_UNDEFINED, 0);
	case DW_CFA_same_value:
		return column_of(COLUMN_SAME, 0);
	default:
		cursor_fail(code);
		return column_of(COLUMN_UNDEFINED, 0);
	}
}

static void remember_row(struct cfi_program *program)
{
	if (program->remembered_count == MOST_REMEMBERED_ROWS)
		cursor_fail(&program->code);
	else
		program->remembered[program->remembered_count++] = program->row;
}

static void restore_row(struct cfi_program *program)
{
	if (!program->remembered_count)
		cursor_fail(&program->code);
	else
		program->row = program->remembered[--program->remembered_count];
}

/* Returns how many code units the instruction moves on by. */
static uint64_t execute(struct cfi_program *program)
{
	struct cursor *code = &program->code;
	struct cfi_row *row = &program->row;
	uint8_t opcode = cursor_u8(code);
	uint64_t operand = opcode & 0x3f;

	switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
	case DW_CFA_advance_loc:
		return operand;
	case DW_CFA_advance_loc1:
		return cursor_u8(code);
	case DW_CFA_advance_loc2:
		return cursor_le16(code);
	case DW_CFA_advance_loc4:
		return cursor_le32(code);
	case DW_CFA_offset:
		set_column(program, operand, read_column(program, DW_CFA_offset_extended));
		break;
	case DW_CFA_restore:
		restore_column(program, operand);
		break;
	case DW_CFA_restore_extended:
		restore_column(program, cursor_uleb(code));
		break;
	case DW_CFA_remember_state:
		remember_row(program);
		break;
	case DW_CFA_restore_state:
		restore_row(program);
		break;
	case DW_CFA_def_cfa:
		row->cfa_register = cursor_uleb(code);
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_offset:
		row->cfa = column_of(COLUMN_IS_OFFSET, (int64_t)cursor_uleb(code));
		break;
	case DW_CFA_def_cfa_sf:
		row->cfa_register = cursor_uleb(code);
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_offset_sf:
		row->cfa = column_of(COLUMN_IS_OFFSET, factored(program, cursor_sleb(code)));
		break;
	case DW_CFA_def_cfa_register:
		row->cfa_register = cursor_uleb(code);
		if (row->cfa.kind != COLUMN_IS_OFFSET)
			row->cfa = column_of(COLUMN_UNDEFINED, 0);
		break;
	case DW_CFA_def_cfa_expression:
		row->cfa = read_expression(code, COLUMN_IS_EXPRESSION);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(code);
		break;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* Authentication codes are always cleared. */
		break;
	default:
		operand = cursor_uleb(code);
		set_column(program, operand, read_column(program, opcode));
	}
	return 0;
}

static void run_common_program(struct cfi_program *program, const struct cfi_common *common)
{
	program->common = common;
	program->code = common->program;
	program->remembered_count = 0;
	program->initial = program->row = (struct cfi_row){ .cfa.kind = COLUMN_UNDEFINED };
	while (cursor_left(&program->code))
		execute(program);
	if (!program->code.failed && common->return_column < COLUMN_COUNT)
		program->initial = program->row;
}

void cfi_program_start(struct cfi_program *program, const struct cfi *cfi,
		       const struct cfi_function *function)
{
	const struct cfi_common *common = &cfi->commons.items[function->common];

	if (program->common != common)
		run_common_program(program, common);
	program->row = program->initial;
	program->remembered_count = 0;
	program->code = cursor_over(function->program, function->program_size);
	program->end = function->start;
	program->function_end = function->start + function->size;
}

/* Flattened, as this runs millions of times while a large library is attached to. */
__attribute__((flatten)) bool cfi_program_next(struct cfi_program *program)
{
	uint64_t left = program->function_end - program->end;
	uint64_t advance = 0;

	if (!left)
		return false;
	while (!advance && cursor_left(&program->code))
		advance = execute(program) * program->common->code_factor;
	if (program->code.failed || program->common->return_column >= COLUMN_COUNT)
		return false;
	program->start = program->end;
	program->end += advance ? MIN(advance, left) : left;
	return true;
}
