#include "user/unwind/frame_state.h"

#include "user/unwind/cfi_program.h"

enum {
	DEEPEST_FRAME = 1 << 22
};

static void apply_transfer(struct transfer transfer, int32_t depth, int32_t *slot)
{
	bool is_known = depth != UNKNOWN_DEPTH;

	if (transfer.kind == TRANSFER_SAVE && !*slot && is_known)
		*slot = transfer.offset - depth;
	else if (is_known ? transfer.kind >= TRANSFER_RESTORE && *slot == transfer.offset - depth
			  : transfer.kind == TRANSFER_RESTORE)
		*slot = 0;
}

static bool loses_sp(enum stack_effect effect)
{
	return effect == EFFECT_LOSE_SP || effect == EFFECT_SP_FROM_FP ||
	       effect == EFFECT_SP_FROM_OTHER || effect == EFFECT_LOAD_SP;
}

bool frame_state_is_restored_by(const struct frame_state *state,
				const struct instruction *instruction)
{
	const struct sp_copy *copy = &state->copy;

	if (state->depth != UNKNOWN_DEPTH)
		return false;
	if (instruction->effect == EFFECT_LOAD_SP)
		return copy->place == COPY_IN_SLOT && copy->slot == instruction->amount;
	return instruction->effect == EFFECT_SP_FROM_OTHER && copy->place == COPY_IN_REGISTER &&
	       copy->column == instruction->other;
}

/* While the depth is unknown. */
static bool copy_outlasts(struct frame_state *state, const struct instruction *instruction)
{
	struct sp_copy *copy = &state->copy;

	/* The slot of an fp that is saved now could not be told. */
	if (instruction->fp.kind == TRANSFER_SAVE && !state->fp_slot)
		return false;
	if (copy->place == COPY_IN_REGISTER && instruction->effect == EFFECT_STORE &&
	    copy->column == instruction->other) {
		copy->place = COPY_IN_SLOT;
		copy->slot = instruction->amount;
	} else if (copy->place == COPY_IN_SLOT && instruction->effect == EFFECT_MOVE_SP) {
		return !__builtin_sub_overflow(copy->slot, instruction->amount, &copy->slot);
	}
	return !loses_sp(instruction->effect);
}

static void follow_copy(struct frame_state *state, const struct instruction *instruction)
{
	enum stack_effect effect = instruction->effect;
	bool is_known = state->depth != UNKNOWN_DEPTH;

	if (is_known && effect == EFFECT_COPY_SP && state->depth <= INT16_MAX)
		state->copy = (struct sp_copy){ 0, (int16_t)state->depth, instruction->other,
						COPY_IN_REGISTER };
	else if (is_known ? effect == EFFECT_SP_FROM_OTHER : !copy_outlasts(state, instruction))
		state->copy.place = COPY_NOWHERE;
}

bool frame_state_apply(struct frame_state *state, const struct instruction *instruction)
{
	int64_t depth = state->depth;
	bool is_known = depth != UNKNOWN_DEPTH;

	if (instruction->effect == EFFECT_MOVE_SP && is_known) {
		depth -= instruction->amount;
	} else if (instruction->effect == EFFECT_SP_FROM_FP && state->fp_is_frame_pointer) {
		depth = -(int64_t)state->fp_slot - instruction->amount;
		is_known = true;
		state->depth = UNKNOWN_DEPTH; /* A restore here is relative to the new sp. */
	} else if (frame_state_is_restored_by(state, instruction)) {
		depth = state->copy.depth;
		is_known = true;
	} else if (loses_sp(instruction->effect)) {
		is_known = false;
	} else if (instruction->effect == EFFECT_FP_FROM_SP) {
		state->fp_is_frame_pointer =
			is_known && instruction->amount - depth == state->fp_slot;
	} else if (instruction->effect == EFFECT_CLEAR_FP && !state->fp_slot) {
		state->is_root = true;
	}
	follow_copy(state, instruction);
	apply_transfer(instruction->fp, state->depth, &state->fp_slot);
	apply_transfer(instruction->link, state->depth, &state->return_slot);
	/* A slot that is given up held a value that is still in its register. */
	if (is_known && depth < state->depth && depth < -state->fp_slot)
		state->fp_slot = 0;
	if (!state->fp_slot)
		state->fp_is_frame_pointer = false;
	if (state->is_root || !is_known) {
		state->depth = UNKNOWN_DEPTH;
		return true;
	}
	state->depth = (int32_t)depth;
	return depth >= ENTRY_DEPTH && depth < DEEPEST_FRAME;
}

static struct rule rule_from_copy(const struct frame_state *state, bool is_call)
{
	const struct sp_copy *copy = &state->copy;
	unsigned int position = saved_position_of(copy->column);

	if (copy->place == COPY_IN_SLOT)
		return rule_from_offsets(RULE_SP_INDIRECT, copy->slot, -copy->depth,
					 state->fp_slot);
	if (copy->place == COPY_IN_REGISTER && (!is_call || is_scratch_register(position)))
		return rule_from_offsets(RULE_REGISTER + position, copy->depth, state->return_slot,
					 state->fp_slot);
	return rule_of_kind(RULE_NONE);
}

struct rule frame_state_rule(const struct frame_state *state, const struct instruction *instruction)
{
	if (state->is_root)
		return rule_of_kind(RULE_ROOT);
	if (state->fp_is_frame_pointer)
		return rule_from_offsets(RULE_FP, -state->fp_slot, state->return_slot,
					 state->fp_slot);
	if (state->depth != UNKNOWN_DEPTH)
		return rule_from_offsets(RULE_SP, state->depth, state->return_slot, state->fp_slot);
	return rule_from_copy(state, instruction->flow == FLOW_CALL);
}
