#include "user/view/tree.h"

#include <math.h>
#include <sys/param.h>

#include "user/view/lookup.h"
#include "user/view/terminal.h"

enum {
	INDENT_WIDTH = 3,
	DEEPEST_INDENT = 60,
};

/*
 * The part of a stack beyond `function`, and it too: all that it calls from its outermost frame,
 * or all that called its innermost. Empty if it is not there.
 */
static struct stack cut_at(const struct catalog *catalog, struct stack stack, string_id function,
			   enum tree_direction direction)
{
	while (stack.depth) {
		frame_id end = stack.frames[direction == TOWARDS_CALLERS ? 0 : stack.depth - 1];

		if (catalog_frame(catalog, end)->name == function)
			break;
		stack.frames += direction == TOWARDS_CALLERS;
		stack.depth--;
	}
	return stack;
}

struct printer {
	struct terminal terminal;
	const struct call_tree *tree;
	const uint64_t *weights;
	uint64_t whole;
	bool shows_self;
	/* An only child stands right below its parent, so only forks indent. */
	VEC(bool) fork_continues;
	idmap forks_at_depth;
};

static int print_branches(struct printer *printer, const struct tree_visit *visit, int room)
{
	printer->fork_continues.count = *idmap_at(&printer->forks_at_depth, visit->depth - 1);
	if (visit->has_siblings)
		vec_push(&printer->fork_continues, !visit->is_last);

	size_t forks = printer->fork_continues.count;
	size_t shown = MIN(forks, (size_t)MIN(room / 2 / INDENT_WIDTH, DEEPEST_INDENT));

	*idmap_at(&printer->forks_at_depth, visit->depth) = (uint32_t)forks;
	for (size_t i = forks - shown; i < forks; i++) {
		bool continues = printer->fork_continues.items[i];
		const char *mark = continues ? "│  " : "   ";

		if (i + 1 == forks && visit->has_siblings)
			mark = continues ? "├─ " : "└─ ";
		else if (i && i == forks - shown)
			mark = "…  ";
		terminal_print(&printer->terminal, STYLE_FAINT, "%s", mark);
	}
	return (int)shown * INDENT_WIDTH;
}

static void print_node(struct printer *printer, const struct tree_visit *visit)
{
	const struct terminal *terminal = &printer->terminal;
	double self = percent_of(visit->self, printer->whole);
	int room = terminal->width;

	room -= fprintf(terminal->out, "%6.2f%%  ",
			percent_of(printer->weights[visit->node], printer->whole));
	if (printer->shows_self && visit->self)
		terminal_print(terminal, style_of_share(self), "%6.2f%%  ", self);
	else if (printer->shows_self)
		fputs("         ", terminal->out);
	room -= printer->shows_self ? (int)strlen("100.00%  ") : 0;
	room -= print_branches(printer, visit, room);
	terminal_print_fitted(
		terminal, STYLE_NONE,
		label_name(&printer->tree->labels, printer->tree->nodes.items[visit->node].label),
		ROLE_FUNCTION, room);
	fputc('\n', terminal->out);
}

int tree_print(FILE *out, const struct profile *profile, const struct tree_request *request)
{
	string_id function = 0;

	if (request->function && lookup_function(profile, request->function, &function))
		return -1;

	CLEANUP(call_tree_deinit) struct call_tree tree;
	AUTO_FREE struct weighed_stack *stacks = profile_weigh_stacks(profile);
	uint32_t count = profile_stack_count(profile);
	uint64_t weight = 0;

	call_tree_init(&tree, profile->catalog, GRAIN_NAME);
	for (struct weighed_stack *each = stacks; each < stacks + count; each++) {
		if (request->function)
			each->stack =
				cut_at(profile->catalog, each->stack, function, request->direction);
		weight += each->stack.depth ? each->weight : 0;
	}

	uint64_t least = (uint64_t)ceil((double)weight * request->least_percent / 100);
	AUTO_FREE uint32_t *ends =
		call_tree_add_heavy(&tree, stacks, count, request->direction, least);
	AUTO_FREE uint64_t *weights = call_tree_weigh(&tree, profile, ends);
	tree_walk walk = call_tree_walk(&tree, weights, least);
	struct printer printer = { terminal_of(out), &tree, weights, profile->totals.all.weight,
				   .shows_self = request->direction == TOWARDS_CALLEES };
	size_t hidden = tree.nodes.count - walk.count;

	terminal_print(&printer.terminal, STYLE_BOLD, "%s\n",
		       printer.shows_self ? "  Total     Self  Function and callees"
					  : "  Total  Function and callers");
	vec_for_each(visit, &walk)
		if (visit->node)
			print_node(&printer, visit);
	if (hidden)
		terminal_print(&printer.terminal, STYLE_FAINT, "(%zu more: --min-percent 0)\n",
			       hidden);
	vec_free(&walk);
	vec_free(&printer.fork_continues);
	vec_free(&printer.forks_at_depth);
	return 0;
}
