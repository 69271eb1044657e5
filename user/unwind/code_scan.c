/*
 * musl, hand-written assembly, most PLTs and the start-up stubs in every program have neither
 * unwind data nor frame pointers. Compiled code has one stack depth at each instruction, so the
 * rules follow from the pushes and subtractions along any path from the function's entry.
 *
 * The targets of calls are entries. Each instruction that none of them reaches is tried as a case
 * of the last jump table, and failing that as another entry. A trial stands only if it is
 * consistent: the depth is never negative, and is zero at each return and each tail call. Code
 * that passes neither trial gets no rule.
 */
#include "user/unwind/code_scan.h"

#include "user/unwind/instruction.h"

enum {
#ifdef ARCH_X86_64
	ENTRY_DEPTH = 8, /* The call has pushed the return address. */
#else
	ENTRY_DEPTH = 0,
#endif
	UNKNOWN_DEPTH = -1,
	DEEPEST_FRAME = 1 << 22,
	NO_STEP = -1,
	STEPS_PER_INSTRUCTION = 16, /* Bounds the trials, whatever the bytes are. */
};

/* Offsets are from the CFA; a slot of 0 means that the value is in its register. */
struct frame_state {
	int32_t depth;
	int32_t fp_slot;
	int32_t return_slot;
	bool fp_is_frame_pointer; /* Then it points at fp_slot. */
	bool is_root;
};

struct step {
	struct instruction instruction;
	struct frame_state state; /* Before the instruction. */
	uint32_t offset;
	int32_t last_call; /* The last call that the path to here came back from. */
	bool is_reached;
	bool is_entry;
	bool is_jump_target;
	bool never_returns;
};

struct visit {
	int32_t step;
	int32_t last_call;
	struct frame_state state;
};

struct scan {
	VEC(struct step) steps;
	VEC(struct visit) certain;
	VEC(struct visit) after_calls; /* Explored last, as a call may not return. */
	VEC(int32_t) reached;	       /* By the current trial. */
	bool is_guessing;
	size_t budget;
};

static const struct frame_state ENTRY_STATE = { .depth = ENTRY_DEPTH, .return_slot = -ENTRY_DEPTH };

static int compare_offset(const void *key, const void *element)
{
	return COMPARE(*(const int64_t *)key, (int64_t)((const struct step *)element)->offset);
}

static int32_t step_at(const struct scan *scan, int64_t offset)
{
	const struct step *step = bsearch(&offset, scan->steps.items, scan->steps.count,
					  sizeof(struct step), compare_offset);

	return step ? (int32_t)(step - scan->steps.items) : NO_STEP;
}

static int32_t target_of(const struct scan *scan, const struct step *step)
{
	return step_at(scan, (int64_t)step->offset + step->instruction.target);
}

static void apply_transfer(struct transfer transfer, int32_t depth, int32_t *slot)
{
	if (transfer.kind == TRANSFER_SAVE && !*slot && depth != UNKNOWN_DEPTH)
		*slot = transfer.offset - depth;
	else if (transfer.kind == TRANSFER_RESTORE &&
		 (depth == UNKNOWN_DEPTH || *slot == transfer.offset - depth))
		*slot = 0;
}

/* False if the state that results is impossible. */
static bool apply(const struct instruction *instruction, struct frame_state *state)
{
	int64_t depth = state->depth;
	bool is_known = depth != UNKNOWN_DEPTH;

	if (instruction->effect == EFFECT_MOVE_SP && is_known) {
		depth -= instruction->amount;
	} else if (instruction->effect == EFFECT_SP_FROM_FP && state->fp_is_frame_pointer) {
		depth = -(int64_t)state->fp_slot - instruction->amount;
		is_known = true;
		state->depth = UNKNOWN_DEPTH; /* A restore here is relative to the new sp. */
	} else if (instruction->effect == EFFECT_SP_FROM_FP ||
		   instruction->effect == EFFECT_LOSE_SP) {
		is_known = false;
	} else if (instruction->effect == EFFECT_FP_FROM_SP) {
		state->fp_is_frame_pointer =
			is_known && instruction->amount - depth == state->fp_slot;
	} else if (instruction->effect == EFFECT_CLEAR_FP && !state->fp_slot) {
		state->is_root = true;
	}
	apply_transfer(instruction->fp, state->depth, &state->fp_slot);
	apply_transfer(instruction->link, state->depth, &state->return_slot);
	if (!state->fp_slot)
		state->fp_is_frame_pointer = false;
	if (state->is_root || !is_known) {
		state->depth = UNKNOWN_DEPTH;
		return true;
	}
	state->depth = (int32_t)depth;
	return depth >= ENTRY_DEPTH && depth < DEEPEST_FRAME;
}

static bool is_inside_frame(const struct frame_state *state)
{
	return state->depth > ENTRY_DEPTH;
}

/* The stack is aligned at a call, and the caller's own return address is safe. */
static bool could_call(const struct frame_state *state)
{
	return state->depth == UNKNOWN_DEPTH || (state->depth % 16 == 0 && state->return_slot);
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

static enum verdict join_path(struct scan *scan, const struct visit *visit, bool is_after_call)
{
	const struct step *step = &scan->steps.items[visit->step];

	if (is_after_call)
		return CONSISTENT;
	if (step->is_entry)
		return leave_function(scan, visit);
	if (step->state.depth == UNKNOWN_DEPTH || visit->state.depth == UNKNOWN_DEPTH ||
	    (step->state.depth == visit->state.depth &&
	     step->state.fp_slot == visit->state.fp_slot))
		return CONSISTENT;
	return INCONSISTENT;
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
		step->state = visit.state;
		step->last_call = visit.last_call;
		vec_push(&scan->reached, visit.step);
		if (!apply(&step->instruction, &visit.state))
			return INCONSISTENT;
		if (scan->is_guessing &&
		    (visit.state.is_root || (flow == FLOW_CALL && !could_call(&visit.state))))
			return INCONSISTENT;
		if (flow == FLOW_RETURN)
			return leave_function(scan, &visit);
		if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
			vec_push(&scan->certain, (struct visit){ target_of(scan, step),
								 visit.last_call, visit.state });
		if (flow == FLOW_CALL && !step->never_returns)
			vec_push(&scan->after_calls,
				 (struct visit){ visit.step + 1, visit.step, visit.state });
		if (flow != FLOW_NEXT && flow != FLOW_PADDING && flow != FLOW_BRANCH)
			break;
	}
	return CONSISTENT;
}

static enum verdict explore(struct scan *scan, struct visit first)
{
	size_t next_call = 0;

	scan->certain.count = scan->after_calls.count = scan->reached.count = 0;

	enum verdict verdict = follow(scan, first, false);

	while (verdict == CONSISTENT) {
		if (scan->certain.count)
			verdict = follow(scan, scan->certain.items[--scan->certain.count], false);
		else if (next_call < scan->after_calls.count)
			verdict = follow(scan, scan->after_calls.items[next_call++], true);
		else
			break;
	}
	return verdict;
}

static bool try_from(struct scan *scan, int32_t first, struct frame_state state)
{
	enum verdict verdict;

	while ((verdict = explore(scan, (struct visit){ first, NO_STEP, state })) != CONSISTENT) {
		vec_for_each(index, &scan->reached)
			scan->steps.items[*index].is_reached = false;
		if (verdict == INCONSISTENT)
			return false;
	}
	return true;
}

static void decode(struct scan *scan, struct cursor code)
{
	bool is_between_functions = true;

	for (uint32_t offset = 0; cursor_left(&code);) {
		size_t fill = is_between_functions ? instruction_fill_size(code) : 0;

		cursor_take(&code, fill);
		offset += fill;
		vec_push(&scan->steps, (struct step){ .instruction = instruction_decode(&code),
						      .offset = offset });
		const struct instruction *last = &vec_last(&scan->steps)->instruction;

		offset += last->size;
		is_between_functions = last->flow != FLOW_NEXT && last->flow != FLOW_BRANCH;
	}
	vec_for_each(step, &scan->steps) {
		enum flow flow = step->instruction.flow;
		bool is_direct = (flow == FLOW_CALL || flow == FLOW_JUMP || flow == FLOW_BRANCH) &&
				 step->instruction.target;
		int32_t target = is_direct ? target_of(scan, step) : NO_STEP;

		if (target != NO_STEP && flow == FLOW_CALL)
			scan->steps.items[target].is_entry = true;
		else if (target != NO_STEP)
			scan->steps.items[target].is_jump_target = true;
		if (step->instruction.flow == FLOW_SIGNAL_RETURN)
			step->is_entry = true;
	}
	scan->budget = scan->steps.count * STEPS_PER_INSTRUCTION;
}

static bool is_open(const struct step *step)
{
	return !step->is_reached && step->instruction.flow != FLOW_PADDING &&
	       step->instruction.flow != FLOW_TRAP;
}

/* Blocks that only an indirect jump reaches are in the state of the last one before them. */
static void guess_the_rest(struct scan *scan, bool with_jump_targets)
{
	const struct step *dispatch = NULL;

	scan->is_guessing = true;
	vec_for_each(step, &scan->steps) {
		int32_t index = (int32_t)(step - scan->steps.items);
		bool is_fallen_into = index && !step[-1].is_reached &&
				      (step[-1].instruction.flow == FLOW_NEXT ||
				       step[-1].instruction.flow == FLOW_BRANCH);

		if (is_open(step) && !step->is_entry && !is_fallen_into &&
		    (with_jump_targets || !step->is_jump_target) &&
		    !(dispatch && try_from(scan, index, dispatch->state)))
			step->is_entry = try_from(scan, index, ENTRY_STATE);
		if (step->is_entry)
			dispatch = NULL;
		if (step->is_reached && step->instruction.flow == FLOW_INDIRECT_JUMP &&
		    (is_inside_frame(&step->state) || step->state.fp_is_frame_pointer))
			dispatch = step;
	}
}

/* From the most certain to the least: a function's outlying parts must not be taken for entries. */
static void find_functions(struct scan *scan, int32_t program_entry)
{
	if (program_entry != NO_STEP) {
		scan->steps.items[program_entry].is_entry = true;
		try_from(scan, program_entry,
			 (struct frame_state){ .depth = UNKNOWN_DEPTH, .is_root = true });
	}
	vec_for_each(step, &scan->steps)
		if (step->is_entry && is_open(step))
			try_from(scan, (int32_t)(step - scan->steps.items), ENTRY_STATE);
	guess_the_rest(scan, false);
	guess_the_rest(scan, true);
}

static struct rule rule_of_step(const struct step *step)
{
	const struct frame_state *state = &step->state;

	if (step->is_reached && state->is_root)
		return rule_of_kind(RULE_ROOT);
	if (step->is_reached && state->fp_is_frame_pointer)
		return rule_from_offsets(RULE_FP, -state->fp_slot, state->return_slot,
					 state->fp_slot);
	if (step->is_reached && state->depth != UNKNOWN_DEPTH)
		return rule_from_offsets(RULE_SP, state->depth, state->return_slot, state->fp_slot);
	return rule_of_kind(RULE_NONE);
}

size_t code_scan_add_rows(struct image_span code, uint64_t entry, struct rows *rows)
{
	size_t size = cursor_left(&code.bytes);
	struct scan scan = { 0 };
	size_t covered = 0;

	if (!size || size > LARGEST_SCANNED_SPAN)
		return 0;
	decode(&scan, code.bytes);
	find_functions(&scan, step_at(&scan, (int64_t)(entry - code.address)));
	for (size_t i = 0; i < scan.steps.count; i++) {
		const struct step *step = &scan.steps.items[i];
		uint64_t address = code.address + step->offset;
		struct rule rule = rule_of_step(step);

		if (step->instruction.flow == FLOW_SIGNAL_RETURN) {
			/* A handler returns to its first byte, which is looked up less one. */
			rows_add_kind(rows, address - 1, RULE_SIGNAL, true);
			i++;
			continue;
		}
		rows_add(rows, address, rule, step->is_entry && rule.kind != RULE_NONE);
		covered += rule.kind != RULE_NONE ? step->instruction.size : 0;
	}
	rows_add_kind(rows, code.address + size, RULE_NONE, false);
	vec_free(&scan.steps);
	vec_free(&scan.certain);
	vec_free(&scan.after_calls);
	vec_free(&scan.reached);
	return covered;
}
