#include "user/unwind/general_step.h"

#include <dwarf.h>

enum {
	EXPRESSION_DEPTH = 16
};

struct machine {
	const struct all_registers *registers;
	const struct stack *stack;
	struct cursor code; /* Its `failed` stands for every kind of failure. */
	uint64_t values[EXPRESSION_DEPTH];
	unsigned int count;
};

static void set_register(struct all_registers *registers, unsigned int column, uint64_t value)
{
	registers->values[column] = value;
	registers->known |= UINT64_C(1) << column;
}

static bool get_register(const struct all_registers *registers, uint64_t column, uint64_t *value)
{
	if (column >= COLUMN_COUNT || !(registers->known >> column & 1))
		return false;
	*value = registers->values[column];
	return true;
}

struct all_registers all_registers_saved(const __u64 *saved)
{
	struct all_registers registers = { 0 };

	for (unsigned int column = 0; column < COLUMN_COUNT; column++)
		set_register(&registers, column, saved[saved_position_of(column)]);
	return registers;
}

struct all_registers all_registers_of_frame(const struct frame_registers *frame)
{
	struct all_registers registers = { 0 };

	set_register(&registers, COLUMN_SP, frame->sp);
	set_register(&registers, COLUMN_FP, frame->fp);
	if (frame->link)
		set_register(&registers, COLUMN_RETURN, frame->link);
	return registers;
}

static void push(struct machine *machine, uint64_t value)
{
	if (machine->count == EXPRESSION_DEPTH)
		cursor_fail(&machine->code);
	else
		machine->values[machine->count++] = value;
}

static uint64_t pop(struct machine *machine)
{
	if (machine->count)
		return machine->values[--machine->count];
	cursor_fail(&machine->code);
	return 0;
}

static void push_register(struct machine *machine, uint64_t column)
{
	uint64_t value = 0;

	if (!get_register(machine->registers, column, &value))
		cursor_fail(&machine->code);
	push(machine, value + (uint64_t)cursor_sleb(&machine->code));
}

static void combine(struct machine *machine, uint8_t opcode)
{
	uint64_t right = pop(machine);
	uint64_t left = pop(machine);

	switch (opcode) {
	case DW_OP_plus:
		return push(machine, left + right);
	case DW_OP_minus:
		return push(machine, left - right);
	case DW_OP_mul:
		return push(machine, left * right);
	case DW_OP_and:
		return push(machine, left & right);
	case DW_OP_or:
		return push(machine, left | right);
	case DW_OP_shl:
		return push(machine, right < 64 ? left << right : 0);
	case DW_OP_shr:
		return push(machine, right < 64 ? left >> right : 0);
	case DW_OP_ge:
		return push(machine, (int64_t)left >= (int64_t)right);
	default:
		cursor_fail(&machine->code);
	}
}

/* The operations that compilers and hand-written assembly use. None of them branches. */
static void operate(struct machine *machine, uint8_t opcode)
{
	struct cursor *code = &machine->code;
	uint64_t value = 0;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(machine, opcode - DW_OP_lit0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return push_register(machine, cursor_uleb(code));
	case DW_OP_const1u:
		return push(machine, cursor_u8(code));
	case DW_OP_const1s:
		return push(machine, (uint64_t)(int8_t)cursor_u8(code));
	case DW_OP_const2u:
		return push(machine, cursor_le16(code));
	case DW_OP_const2s:
		return push(machine, (uint64_t)(int16_t)cursor_le16(code));
	case DW_OP_const4u:
		return push(machine, cursor_le32(code));
	case DW_OP_const4s:
		return push(machine, (uint64_t)(int32_t)cursor_le32(code));
	case DW_OP_constu:
	case DW_OP_consts:
		return push(machine, cursor_leb128(code, opcode == DW_OP_consts));
	case DW_OP_plus_uconst:
		value = cursor_uleb(code);
		return push(machine, pop(machine) + value);
	case DW_OP_drop:
		pop(machine);
		return;
	case DW_OP_deref:
		if (!stack_copy_read(machine->stack, pop(machine), &value))
			cursor_fail(code);
		return push(machine, value);
	default:
		combine(machine, opcode);
	}
}

static bool evaluate(const struct cfi_column *column, const struct all_registers *registers,
		     const struct stack *stack, uint64_t cfa, uint64_t *result)
{
	struct machine machine = { registers, stack, cfi_expression(column), { cfa }, 1 };

	while (cursor_left(&machine.code))
		operate(&machine, cursor_u8(&machine.code));
	*result = pop(&machine);
	return !machine.code.failed;
}

static bool recover(const struct cfi_row *row, unsigned int number,
		    const struct all_registers *registers, const struct stack *stack, uint64_t cfa,
		    uint64_t *value)
{
	const struct cfi_column *column = &row->columns[number];

	switch (column->kind) {
	case COLUMN_SAME:
		*value = cfa;
		return number == COLUMN_SP || get_register(registers, number, value);
	case COLUMN_AT_OFFSET:
		return stack_copy_read(stack, cfa + (uint64_t)column->value, value);
	case COLUMN_IS_OFFSET:
		*value = cfa + (uint64_t)column->value;
		return true;
	case COLUMN_IN_REGISTER:
		return get_register(registers, (uint64_t)column->value, value);
	case COLUMN_AT_EXPRESSION:
		return evaluate(column, registers, stack, cfa, value) &&
		       stack_copy_read(stack, *value, value);
	case COLUMN_IS_EXPRESSION:
		return evaluate(column, registers, stack, cfa, value);
	default:
		return false;
	}
}

enum walk_status general_step(const struct cfi_program *program, struct all_registers *registers,
			      const struct stack *stack, uint64_t *return_address)
{
	const struct cfi_row *row = &program->row;
	struct all_registers caller = { 0 };
	uint64_t cfa;
	uint64_t value;

	if (row->cfa.kind == COLUMN_IS_OFFSET && get_register(registers, row->cfa_register, &cfa))
		cfa += (uint64_t)row->cfa.value;
	else if (row->cfa.kind != COLUMN_IS_EXPRESSION ||
		 !evaluate(&row->cfa, registers, stack, 0, &cfa))
		return WALK_NEEDS_ALL_REGISTERS;

	for (unsigned int number = 0; number < COLUMN_COUNT; number++)
		if (recover(row, number, registers, stack, cfa, &value))
			set_register(&caller, number, value);
	if (!get_register(&caller, program->common->return_column, return_address) ||
	    !get_register(&caller, COLUMN_SP, &value))
		return WALK_UNREADABLE;
	if (!program->common->is_signal_frame)
		caller.known &= ~(UINT64_C(1) << COLUMN_RETURN);
	*registers = caller;
	return *return_address ? WALK_GOES_ON : WALK_BAD_FRAME;
}
