#include "user/unwind/finish.h"

#include <sys/auxv.h>

#include "bpf/step.h"
#include "user/unwind/general_step.h"
#include "user/unwind/instruction.h"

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
		/* clone() returns 0 in the new thread. */
		if (rule.kind == RULE_CLONE && registers->known & 1 << COLUMN_RESULT)
			rule = registers->values[COLUMN_RESULT]
				       ? rule_from_offsets(RULE_SP, 8, -8, 0)
				       : rule_of_kind(RULE_ROOT);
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

static bool follows_a_call(const struct unfinished_walk *walk, uint64_t return_address)
{
	enum {
		LONGEST_CALL = 8
	};
	struct code_place place;

	if (walk->locate(walk->context, return_address - 1, &place) != WALK_GOES_ON || !place.table)
		return false;
	for (unsigned int size = 2; size <= LONGEST_CALL; size++) {
		struct cursor code =
			image_span_at(place.table->image, place.address + 1 - size).bytes;
		struct instruction instruction = instruction_decode(&code);

		if (instruction.flow == FLOW_CALL && instruction.size == size)
			return true;
	}
	return false;
}

/* A leaf with no frame has its caller's frame pointer, and following that would skip the caller. */
static struct rule rule_for_generated_leaf(const struct unfinished_walk *walk,
					   const struct frame_registers *frame)
{
	struct rule frameless =
		rule_from_offsets(RULE_SP, frame->link ? 0 : 8, frame->link ? 0 : -8, 0);
	__u64 return_address = without_authentication(frame->link);
	__u64 in_record = 0;

	if (!frame->link)
		stack_read(walk->stack, frame->sp, &return_address);
	stack_read(walk->stack, frame->fp + 8, &in_record);
	return return_address != without_authentication(in_record) &&
			       follows_a_call(walk, return_address)
		       ? frameless
		       : rule_of_kind(RULE_FP_CHAIN);
}

/* `registers` is NULL for the ordinary step. */
static enum walk_status walk_frames(const struct unfinished_walk *walk,
				    struct all_registers *registers, address_vec *frames)
{
	struct frame_registers frame = walk->frame;
	enum walk_status status = WALK_GOES_ON;

	for (uint32_t depth = 0; status == WALK_GOES_ON; depth++) {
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

		if (place.may_be_frameless && walk->saved && frame.sp == walk->frame.sp)
			rule = rule_for_generated_leaf(walk, &frame);
		if (walk->saved && rule_register_is_known(rule, depth))
			rule = rule_with_register(
				&frame, rule, walk->saved[rule.kind % RULE_REGISTER], walk->stack);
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
