#include "user/unwind/go_rules.h"

/* Whether a function of the runtime, under either calling convention, starts with `name`. */
static bool is_runtime(const struct go_function *function, const char *name)
{
	static const char package[] = "runtime.";
	size_t skip = sizeof(package) - 1;

	if (!(function->flags & GO_FUNCTION_ASSEMBLY) || strncmp(function->name, package, skip) ||
	    strncmp(function->name + skip, name, strlen(name)))
		return false;

	const char *rest = function->name + skip + strlen(name);

	return !*rest || *rest == '.';
}

/* The scheduler's stack starts afresh under these: what called them no longer runs. */
static bool is_root(const struct go_function *function)
{
	return (function->flags & GO_FUNCTION_TOP_FRAME && !is_runtime(function, "sigtramp")) ||
	       is_runtime(function, "mcall") || is_runtime(function, "morestack") ||
	       is_runtime(function, "mstart") || is_runtime(function, "rt0_go");
}

/* A function that moves to another stack is followed by its frame pointer, which stays behind. */
static struct rule rule_at_depth(const struct go_function *function, int64_t depth)
{
	bool switches = function->flags & GO_FUNCTION_WRITES_SP;

#ifdef ARCH_X86_64
	if (!depth && (is_runtime(function, "systemstack") || is_runtime(function, "asmcgocall")))
		return rule_from_offsets(RULE_GO_SWITCH, 0, -8, 0);
	if (!depth)
		return rule_from_offsets(RULE_SP, 8, -8, 0);
	return switches ? rule_from_offsets(RULE_FP, 16, -8, -16)
			: rule_from_offsets(RULE_SP, depth + 8, -8, -16);
#else
	/* The return address is at sp, and the frame pointer is saved just below it. */
	if (!depth)
		return rule_from_offsets(RULE_SP, 0, 0, 0);
	return rule_from_offsets(switches ? RULE_FP : RULE_SP, switches ? depth + 8 : depth, -depth,
				 -depth - 8);
#endif
}

uint64_t go_add_rows(const struct go_table *table, const struct go_function *function,
		     struct rows *rows)
{
	bool root = is_root(function);
	uint64_t end = function->entry;

	if (is_runtime(function, "sigreturn") || is_runtime(function, "sigreturn__sigaction")) {
		rows_add_kind(rows, function->entry - 1, RULE_SIGNAL, true);
		rows_add_kind(rows, function->end, RULE_NONE, false);
		return function->end;
	}
	for (struct go_steps sp = go_sp_steps(table, function); go_steps_next(&sp); end = sp.end) {
		struct rule rule =
			root ? rule_of_kind(RULE_ROOT) : rule_at_depth(function, sp.value);

		if (rule.kind == RULE_GO_SWITCH && table->minor_version > 20)
			rule = rule_from_offsets(RULE_SP, 8, -8, 0);
		rows_add(rows, sp.start, rule, sp.start == function->entry);
	}
	rows_add_kind(rows, end, RULE_NONE, false);
	return end;
}
