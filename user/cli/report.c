#include "user/cli/reading.h"
#include "user/cli/table_options.h"
#include "user/cli/values.h"
#include "user/view/annotate.h"
#include "user/view/table.h"
#include "user/view/tree.h"

enum {
	ROWS_ON_A_TERMINAL = 30
};

struct report_request {
	struct table_request table;
	bool tree;
	bool inverted_tree;
	const char *callers;
	const char *callees;
	double least_percent;
	const char *annotate;
	const char *source_directory;
};

static int parse_percent(const char *text, void *field)
{
	char *end = NULL;
	double percent = strtod(text, &end);

	if (end == text || end[*end == '%'] || !(percent >= 0 && percent <= 100))
		return fail("'%s' is not a percentage from 0 to 100", text);
	*(double *)field = percent;
	return 0;
}

#define REPORT(field) offsetof(struct report_request, field)

static const struct option_spec report_options[] = {
	{ "limit", 'n', "ROWS", parse_limit, REPORT(table.limit),
	  "how many rows to print, 0 for all (default: 30 on a terminal, else all)" },
	{ "tree", 0, NULL, parse_flag, REPORT(tree), "the call tree, from the roots down" },
	{ "inverted", 0, NULL, parse_flag, REPORT(inverted_tree),
	  "the call tree, from the running functions up" },
	{ "callers", 0, "FUNCTION", parse_text, REPORT(callers), "the tree of what calls it" },
	{ "callees", 0, "FUNCTION", parse_text, REPORT(callees), "the tree of what it calls" },
	{ "min-percent", 0, "N", parse_percent, REPORT(least_percent),
	  "leave out branches below this share of the tree (default: 0.5)" },
	{ "annotate", 0, "FUNCTION", parse_text, REPORT(annotate),
	  "its source, with each line's share" },
	{ "source-dir", 0, "DIR", parse_text, REPORT(source_directory),
	  "where the source is, if it has moved" },
	{ 0 },
};

static int print_table(struct reading *reading, struct operands files,
		       const struct table_request *request)
{
	CLEANUP(tally_deinit) struct tally tally;

	tally_init(&tally, &reading->catalog, request->key);
	if (reading_run(reading, files.words, files.count, tally_sink(&tally)))
		return -1;
	table_print_summary(stdout, "", &tally.totals);
	putchar('\n');

	size_t hidden = table_print(stdout, &tally, request->order, request->limit);

	if (hidden)
		printf("(%zu more: --limit 0)\n", hidden);
	return 0;
}

static int print_from_stacks(struct reading *reading, struct operands files,
			     const struct report_request *request)
{
	CLEANUP(profile_deinit) struct profile profile;
	struct tree_request tree = {
		.direction = request->callers || request->inverted_tree ? TOWARDS_CALLERS
									: TOWARDS_CALLEES,
		.function = request->callers ? request->callers : request->callees,
		.least_percent = request->least_percent,
	};

	profile_init(&profile, &reading->catalog);
	if (reading_run(reading, files.words, files.count, profile_sink(&profile)))
		return -1;
	table_print_summary(stdout, "", &profile.totals);
	putchar('\n');
	if (request->annotate)
		return annotate_print(stdout, &profile, request->annotate,
				      request->source_directory);
	return tree_print(stdout, &profile, &tree);
}

static int report(int argc, char **argv)
{
	AUTO_READING struct reading reading;
	struct report_request request = {
		.table.limit = isatty(STDOUT_FILENO) ? ROWS_ON_A_TERMINAL : SIZE_MAX,
		.least_percent = 0.5,
	};

	reading_init(&reading);

	const struct option_group groups[] = {
		{ "What to show", table_options, &request.table },
		{ NULL, report_options, &request },
		READING_OPTION_GROUPS(&reading),
		{ 0 },
	};
	struct operands files = options_parse(&report_command, groups, argc, argv);
	int views = (request.tree || request.inverted_tree) + !!request.callers +
		    !!request.callees + !!request.annotate;

	if (!files.count)
		return usage_error(&report_command, "name a recording to report on");
	if (views + (request.table.key != BY_FUNCTION) > 1)
		return usage_error(
			&report_command,
			"give only one of --by, --tree, --callers, --callees and --annotate");
	return views ? print_from_stacks(&reading, files, &request)
		     : print_table(&reading, files, &request.table);
}

const struct command report_command = {
	.name = "report",
	.summary = "hot functions, lines, callers and processes of a recording",
	.usage = "FILE... [OPTION...]",
	.details =
		"Shows where the samples fell. Self counts those in a function itself, and total\n"
		"adds all that it called. Several recordings are merged.\n" FILE_HELP,
	.examples = "  stackprof-bpf report x.eventlog\n"
		    "  stackprof-bpf report x.eventlog --by line --comm redis-server\n"
		    "  stackprof-bpf report x.eventlog --callers malloc\n"
		    "  stackprof-bpf report x.eventlog --annotate parse_header\n",
	.run = report,
};
