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

#include "user/unwind/frame_state.h"

enum {
	NO_STEP = -1,
	/* A long span is scanned in pieces, to bound the memory. */
	PIECE_SIZE = 256 << 10,
	STEPS_PER_INSTRUCTION = 16, /* Bounds the trials, whatever the bytes are. */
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
	bool is_known_to_return; /* Of an entry. */
};

struct visit {
	int32_t step;
	int32_t last_call;
	struct frame_state state;
};

/* What some path of the current trial has shown. */
struct trial {
	bool has_returned;
	bool must_return;
	bool has_restored_sp; /* From its copy. */
};

struct scan {
	VEC(struct step) steps;
	VEC(struct visit) certain;
	VEC(struct visit) after_calls; /* Explored last, as a call may not return. */
	VEC(int32_t) reached;	       /* By the current trial. */
	struct trial trial;
	bool is_guessing;
	size_t budget;
};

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

static bool is_inside_frame(const struct frame_state *state)
{
	return state->depth > ENTRY_DEPTH;
}

static bool calls_what_returns(const struct scan *scan, const struct step *call)
{
	int32_t callee = target_of(scan, call);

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
			earlier->never_returns = true;
			return TRY_AGAIN;
		}
		index = earlier->last_call;
	}
	if (!scan->is_guessing || calls_what_returns(scan, call))
		return CONSISTENT;
	scan->trial.must_return = true;
	return is_inside_frame(state) || !call->instruction.target ? CONSISTENT : INCONSISTENT;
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
		scan->trial.has_restored_sp |=
			frame_state_is_restored_by(&visit.state, &step->instruction);
		if (!frame_state_apply(&visit.state, &step->instruction))
			return INCONSISTENT;
		if (scan->is_guessing && visit.state.is_root)
			return INCONSISTENT;

		enum verdict verdict =
			flow == FLOW_CALL ? judge_call(scan, step, &visit) : CONSISTENT;

		if (verdict != CONSISTENT)
			return verdict;
		scan->trial.has_returned |= flow == FLOW_RETURN;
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
	scan->trial = (struct trial){ 0 };

	enum verdict verdict = follow(scan, first, false);

	while (verdict == CONSISTENT) {
		if (scan->certain.count)
			verdict = follow(scan, scan->certain.items[--scan->certain.count], false);
		else if (next_call < scan->after_calls.count)
			verdict = follow(scan, scan->after_calls.items[next_call++], true);
		else
			break;
	}
	if (verdict == CONSISTENT && scan->trial.must_return &&
	    (!scan->trial.has_returned || first.state.depth != ENTRY_DEPTH))
		return INCONSISTENT;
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
	scan->steps.items[first].is_known_to_return = scan->trial.has_returned;
	/* Only its use shows that a copy of sp has been left alone. */
	if (!scan->trial.has_restored_sp)
		vec_for_each(index, &scan->reached)
			scan->steps.items[*index].state.copy.place = COPY_NOWHERE;
	return true;
}

/* A return with padding after it ends a function, all but always. */
static bool ends_function(const struct scan *scan)
{
	const struct step *last = vec_last(&scan->steps);

	return scan->steps.count > 1 && last->instruction.flow == FLOW_PADDING &&
	       last[-1].instruction.flow == FLOW_RETURN;
}

/* Takes at least `least` bytes, and then stops at a function's end. Returns how many it took. */
static size_t decode(struct scan *scan, struct cursor *code, size_t least)
{
	bool is_between_functions = true;
	uint32_t offset = 0;

	scan->steps.count = 0;
	while (cursor_left(code) && offset < LARGEST_SCANNED_SPAN &&
	       (offset < least || !ends_function(scan))) {
		size_t fill = is_between_functions ? instruction_fill_size(*code) : 0;

		cursor_take(code, fill);
		offset += fill;
		vec_push(&scan->steps, (struct step){ .instruction = instruction_decode(code),
						      .offset = offset });
		const struct instruction *last = &vec_last(&scan->steps)->instruction;

		offset += last->size;
		is_between_functions = last->flow != FLOW_NEXT && last->flow != FLOW_BRANCH;
	}
	return offset;
}

static void mark_targets(struct scan *scan)
{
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
	mark_targets(scan);
	scan->budget = scan->steps.count * STEPS_PER_INSTRUCTION;
	scan->is_guessing = false;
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

static size_t add_rows(const struct scan *scan, uint64_t start, struct rows *rows)
{
	size_t covered = 0;

	for (size_t i = 0; i < scan->steps.count; i++) {
		const struct step *step = &scan->steps.items[i];
		uint64_t address = start + step->offset;
		struct rule rule = step->is_reached
					   ? frame_state_rule(&step->state, &step->instruction)
					   : rule_of_kind(RULE_NONE);

		if (step->instruction.flow == FLOW_SIGNAL_RETURN) {
			/* A handler returns to its first byte, which is looked up less one. */
			rows_add_kind(rows, address - 1, RULE_SIGNAL, true);
			i++;
			continue;
		}
		rows_add(rows, address, rule, step->is_entry && rule.kind != RULE_NONE);
		covered += rule.kind != RULE_NONE ? step->instruction.size : 0;
	}
	return covered;
}

size_t code_scan_add_rows(struct image_span code, uint64_t entry, struct rows *rows)
{
	size_t least =
		cursor_left(&code.bytes) > LARGEST_SCANNED_SPAN ? PIECE_SIZE : LARGEST_SCANNED_SPAN;
	struct scan scan = { 0 };
	size_t covered = 0;

	while (cursor_left(&code.bytes)) {
		size_t size = decode(&scan, &code.bytes, least);

		find_functions(&scan, step_at(&scan, (int64_t)(entry - code.address)));
		covered += add_rows(&scan, code.address, rows);
		code.address += size;
	}
	rows_add_kind(rows, code.address, RULE_NONE, false);
	vec_free(&scan.steps);
	vec_free(&scan.certain);
	vec_free(&scan.after_calls);
	vec_free(&scan.reached);
	return covered;
}
