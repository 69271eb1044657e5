#include "user/unwind/trial.h"

static int compare_offset(const void *key, const void *element)
{
	return COMPARE(*(const int64_t *)key, (int64_t)((const struct step *)element)->offset);
}

int32_t scan_step_at(const struct scan *scan, int64_t offset)
{
	const struct step *step = bsearch(&offset, scan->steps.items, scan->steps.count,
					  sizeof(struct step), compare_offset);

	return step ? (int32_t)(step - scan->steps.items) : NO_STEP;
}

int32_t scan_target_of(const struct scan *scan, const struct step *step)
{
	return scan_step_at(scan, (int64_t)step->offset + step->instruction.target);
}

static bool calls_what_returns(const struct scan *scan, const struct step *call)
{
	int32_t callee = scan_target_of(scan, call);

	return callee != NO_STEP && scan->steps.items[callee].is_known_to_return;
}

static bool is_aligned(const struct frame_state *state)
{
	return state->depth == UNKNOWN_DEPTH || state->depth % 16 == 0;
}

/* Where calls push nothing, no function grows its frame straight after one: the next has begun. */
static bool starts_prologue(const struct instruction *instruction)
{
	return !ENTRY_DEPTH && instruction->effect == EFFECT_MOVE_SP && instruction->amount < 0;
}

/*
 * A path that leaves a function too deep has probably run from a call that never returns into the
 * next function, and then it is too deep by just the depth at that call.
 */
static bool blame_a_call(struct scan *scan, const struct visit *visit)
{
	for (int32_t call = visit->last_call; call != NO_STEP && scan->budget; scan->budget--) {
		struct step *step = &scan->steps.items[call];

		if (step->state.depth == visit->state.depth) {
			step->never_returns = true;
			return true;
		}
		call = step->last_call;
	}
	return false;
}

enum verdict {
	CONSISTENT,
	TRY_AGAIN,
	INCONSISTENT,
};

static enum verdict leave_function(struct scan *scan, const struct visit *visit)
{
	if (!is_inside_frame(&visit->state))
		return CONSISTENT;
	return blame_a_call(scan, visit) ? TRY_AGAIN : INCONSISTENT;
}

/*
 * At a call the caller's own return address is safe, and the stack is aligned. If it is not, the
 * path may have run into the next function, or begun in a function's cold part. Or this is
 * assembly, which does as it likes, but returns.
 */
static enum verdict judge_call(struct scan *scan, const struct step *call,
			       const struct visit *visit)
{
	const struct frame_state *state = &visit->state;

	if (is_aligned(state))
		return state->depth == UNKNOWN_DEPTH || state->return_slot || !scan->is_guessing
			       ? CONSISTENT
			       : INCONSISTENT;
	for (int32_t index = visit->last_call; index != NO_STEP && scan->budget; scan->budget--) {
		struct step *earlier = &scan->steps.items[index];

		if (!is_aligned(&earlier->state))
			break;
		if (earlier->instruction.target && !calls_what_returns(scan, earlier)) {
			earlier->is_suspect = true;
			break;
		}
		index = earlier->last_call;
	}
	if (!scan->is_guessing || calls_what_returns(scan, call))
		return CONSISTENT;
	scan->evidence.must_return = true;
	return is_inside_frame(state) || !call->instruction.target ? CONSISTENT : INCONSISTENT;
}

/*
 * The path has undone its frame, or joined code that was reached before `order`. One that had run
 * into another function could do neither, so the calls on the way did return.
 */
static void clear_calls(struct scan *scan, const struct visit *visit, uint32_t order)
{
	for (int32_t index = visit->last_call; index != NO_STEP;) {
		struct step *call = &scan->steps.items[index];

		if (call->is_cleared || call[1].order <= order)
			break;
		call->is_cleared = true;
		index = call->last_call;
	}
}

static enum verdict join_path(struct scan *scan, const struct visit *visit, bool is_after_call)
{
	const struct step *step = &scan->steps.items[visit->step];

	if (is_after_call)
		return CONSISTENT;
	if (step->is_entry)
		return leave_function(scan, visit);
	if (step->state.depth == UNKNOWN_DEPTH || visit->state.depth == UNKNOWN_DEPTH)
		return CONSISTENT;
	if (step->state.depth != visit->state.depth || step->state.fp_slot != visit->state.fp_slot)
		return INCONSISTENT;
	clear_calls(scan, visit, step->order);
	return CONSISTENT;
}

/* Follows straight-line code from one visit, and queues the paths that leave it. */
static enum verdict follow(struct scan *scan, struct visit visit, bool is_after_call)
{
	for (; visit.step != NO_STEP && (size_t)visit.step < scan->steps.count; visit.step++) {
		struct step *step = &scan->steps.items[visit.step];
		enum flow flow = step->instruction.flow;

		if (step->is_reached || (step->is_entry && scan->reached.count))
			return join_path(scan, &visit, is_after_call);
		if (!scan->budget)
			return INCONSISTENT;
		if (is_after_call && starts_prologue(&step->instruction))
			return CONSISTENT;
		scan->budget--;
		is_after_call &= flow == FLOW_PADDING;
		step->is_reached = true;
		step->is_suspect = step->is_cleared = false;
		step->order = ++scan->last_order;
		step->state = visit.state;
		step->last_call = visit.last_call;
		vec_push(&scan->reached, visit.step);
		scan->evidence.has_restored_sp |=
			frame_state_is_restored_by(&visit.state, &step->instruction);
		if (!frame_state_apply(&visit.state, &step->instruction))
			return INCONSISTENT;
		if (scan->is_guessing && visit.state.is_root)
			return INCONSISTENT;
		if (visit.state.depth == ENTRY_DEPTH)
			clear_calls(scan, &visit, 0);

		enum verdict verdict =
			flow == FLOW_CALL ? judge_call(scan, step, &visit) : CONSISTENT;

		if (verdict != CONSISTENT)
			return verdict;
		scan->evidence.has_returned |= flow == FLOW_RETURN;
		if (flow == FLOW_RETURN)
			return leave_function(scan, &visit);
		if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
			vec_push(&scan->certain, (struct visit){ scan_target_of(scan, step),
								 visit.last_call, visit.state });
		if (flow == FLOW_CALL && !step->never_returns)
			vec_push(&scan->after_calls,
				 (struct visit){ visit.step + 1, visit.step, visit.state });
		if (flow != FLOW_NEXT && flow != FLOW_PADDING && flow != FLOW_BRANCH)
			break;
	}
	return CONSISTENT;
}

static enum verdict conclude(struct scan *scan, const struct visit *first)
{
	vec_for_each(index, &scan->reached) {
		struct step *step = &scan->steps.items[*index];

		if (step->is_suspect && !step->is_cleared) {
			step->never_returns = true;
			return TRY_AGAIN;
		}
		/* A case of a jump table that makes a frame, and has a table of its own, is a
		 * function. */
		if (step->instruction.flow == FLOW_INDIRECT_JUMP && step->last_call == NO_STEP &&
		    is_inside_frame(&first->state) && step->state.depth > first->state.depth)
			return INCONSISTENT;
	}
	return scan->evidence.must_return &&
			       (!scan->evidence.has_returned || first->state.depth != ENTRY_DEPTH)
		       ? INCONSISTENT
		       : CONSISTENT;
}

static enum verdict explore(struct scan *scan, struct visit first)
{
	size_t next_call = 0;

	scan->certain.count = scan->after_calls.count = scan->reached.count = 0;
	scan->evidence = (struct evidence){ 0 };

	enum verdict verdict = follow(scan, first, false);

	while (verdict == CONSISTENT) {
		if (scan->certain.count)
			verdict = follow(scan, scan->certain.items[--scan->certain.count], false);
		else if (next_call < scan->after_calls.count)
			verdict = follow(scan, scan->after_calls.items[next_call++], true);
		else
			break;
	}
	return verdict == CONSISTENT ? conclude(scan, &first) : verdict;
}

/* A copy of sp counts only if sp is taken back from it, and nothing else is put in its register. */
static bool is_copy_sound(const struct scan *scan)
{
	if (!scan->evidence.has_restored_sp)
		return false;
	for (size_t i = 0; i < scan->reached.count; i++) {
		const struct step *step = &scan->steps.items[scan->reached.items[i]];

		if (step->state.depth == UNKNOWN_DEPTH &&
		    step->state.copy.place == COPY_IN_REGISTER &&
		    instruction_may_write(cursor_from(scan->code, step->offset),
					  step->state.copy.column))
			return false;
	}
	return true;
}

bool trial_run(struct scan *scan, int32_t first, struct frame_state state)
{
	enum verdict verdict;

	while ((verdict = explore(scan, (struct visit){ first, NO_STEP, state })) != CONSISTENT) {
		vec_for_each(index, &scan->reached)
			scan->steps.items[*index].is_reached = false;
		if (verdict == INCONSISTENT)
			return false;
	}
	scan->steps.items[first].is_known_to_return = scan->evidence.has_returned;
	if (!is_copy_sound(scan))
		vec_for_each(index, &scan->reached)
			scan->steps.items[*index].state.copy.place = COPY_NOWHERE;
	return true;
}
