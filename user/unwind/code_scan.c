/*
 * musl, hand-written assembly, most PLTs and the start-up stubs in every program have neither
 * unwind data nor frame pointers. Compiled code has one stack depth at each instruction, so the
 * rules follow from the pushes and subtractions along any path from the function's entry.
 *
 * The targets of calls are entries. Each instruction that none of them reaches is tried as a case
 * of the last jump table, and failing that as another entry. Code that passes neither trial gets no
 * rule.
 */
#include "user/unwind/code_scan.h"

#include "user/unwind/trial.h"

enum {
	/* A long span is scanned in pieces, to bound the memory. */
	PIECE_SIZE = 256 << 10,
	STEPS_PER_INSTRUCTION = 16, /* Bounds the trials, whatever the bytes are. */
};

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

	scan->code = *code;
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
		int32_t target = is_direct ? scan_target_of(scan, step) : NO_STEP;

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
		    !(dispatch && trial_run(scan, index, dispatch->state)))
			step->is_entry = trial_run(scan, index, ENTRY_STATE);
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
		trial_run(scan, program_entry,
			  (struct frame_state){ .depth = UNKNOWN_DEPTH, .is_root = true });
	}
	vec_for_each(step, &scan->steps)
		if (step->is_entry && is_open(step))
			trial_run(scan, (int32_t)(step - scan->steps.items), ENTRY_STATE);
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

		find_functions(&scan, scan_step_at(&scan, (int64_t)(entry - code.address)));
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
