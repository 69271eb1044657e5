#include "user/unwind/finish.h"

#include <sys/auxv.h>

#include "bpf/step.h"
#include "user/unwind/general_step.h"

/* The initial stack is at the very top of the address space. */
uint64_t user_address_mask(void)
{
	return UINT64_MAX >> __builtin_clzl(getauxval(AT_RANDOM));
}

static __u64 without_authentication(__u64 return_address)
{
#ifdef ARCH_ARM64
	return return_address & user_address_mask();
#else
	return return_address;
#endif
}

static bool stack_read(struct stack *stack, __u64 address, __u64 *word)
{
	uint64_t value = 0;
	bool found = stack_copy_read(stack, address, &value);

	*word = value;
	return found;
}

/* What it points to is not part of the copy. */
static __u64 stack_thread_pointer(const struct stack *stack)
{
	return 0;
}

static bool find_row(struct cfi_program *program, const struct code_place *place)
{
	const struct cfi *cfi = place->table ? unwind_table_cfi(place->table) : NULL;
	const struct cfi_function *function = cfi ? cfi_find(cfi, place->address) : NULL;

	if (!function)
		return false;
	program->common = NULL;
	cfi_program_start(program, cfi, function);
	while (cfi_program_next(program))
		if (place->address < program->end)
			return true;
	return false;
}

static enum walk_status step_with_all(struct frame_registers *frame,
				      struct all_registers *registers,
				      const struct code_place *place, struct rule rule,
				      struct stack *stack)
{
	struct cfi_program program;
	enum walk_status status;
	uint64_t return_address;

	if (rule.kind == RULE_RUNTIME)
		return WALK_IN_RUNTIME;
	if (rule.kind == RULE_ROOT || rule.kind == RULE_PLANTED_ROOT ||
	    !find_row(&program, place)) {
		status = unwind_step(frame, rule, stack);
		*registers = all_registers_of_frame(frame);
		return status;
	}
	status = general_step(&program, registers, stack, &return_address);
	if (status == WALK_GOES_ON) {
		enter_caller(frame, registers->values[COLUMN_SP], return_address,
			     registers->values[COLUMN_FP]);
		frame->pc += program.common->is_signal_frame;
	}
	return status;
}

/* `registers` is NULL for the ordinary step. */
static enum walk_status walk_frames(const struct unfinished_walk *walk,
				    struct all_registers *registers, address_vec *frames)
{
	struct frame_registers frame = walk->frame;
	enum walk_status status = WALK_GOES_ON;

	while (status == WALK_GOES_ON) {
		struct code_place place;

		if (frames->count >= walk->max_depth)
			return WALK_TOO_DEEP;
		status = walk->locate(walk->context, frame.pc, &place);
		if (status != WALK_GOES_ON) {
			vec_push(frames, frame.pc);
			break;
		}

		struct rule rule = place.table ? unwind_table_rule(place.table, place.address)
					       : rule_of_kind(RULE_FP_CHAIN);

		vec_push(frames, frame_address(frame.pc, rule));
		status = registers ? step_with_all(&frame, registers, &place, rule, walk->stack)
				   : unwind_step(&frame, rule, walk->stack);
	}
	return status;
}

enum walk_status finish_walk(const struct unfinished_walk *walk, address_vec *frames)
{
	size_t depth = frames->count;
	enum walk_status status = walk_frames(walk, NULL, frames);

	if (status != WALK_NEEDS_ALL_REGISTERS)
		return status;

	struct all_registers registers = walk->saved ? all_registers_saved(walk->saved)
						     : all_registers_of_frame(&walk->frame);

	frames->count = depth;
	return walk_frames(walk, &registers, frames);
}

bool finish_recover_register(const struct unfinished_walk *walk, unsigned int column,
			     uint64_t *value)
{
	struct all_registers registers = all_registers_saved(walk->saved);
	address_vec frames = { 0 };
	enum walk_status status = walk_frames(walk, &registers, &frames);

	vec_free(&frames);
	*value = registers.values[column];
	return status == WALK_IN_RUNTIME && registers.known >> column & 1;
}
