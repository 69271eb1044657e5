#include "user/cli/reading.h"
#include "user/cli/table_options.h"
#include "user/cli/values.h"
#include "user/export/output.h"
#include "user/model/names.h"
#include "user/view/difference.h"

static const struct option_spec diff_options[] = {
	{ "by", 0, "KEY", parse_tally_key, TABLE(key),
	  "function (the default), line, file or module" },
	{ "sort", 0, "SHARE", parse_tally_order, TABLE(order),
	  "which share to compare: self (the default) or total" },
	{ "limit", 'n', "ROWS", parse_limit, TABLE(limit),
	  "how many rows to print in each part, 0 for all (default: 15)" },
	{ 0 },
};

static const struct option_spec picture_options[] = {
	{ "output", 'o', "FILE", parse_text, offsetof(struct output_request, path),
	  "also draw a flame graph, red where the share grew and blue where it shrank: .html or .svg" },
	{ "format", 0, "FORMAT", parse_text, offsetof(struct output_request, format),
	  "html or svg, whatever the extension" },
	{ 0 },
};

static int compare(struct reading *reading, char *const *files, const struct table_request *table,
		   struct change_output *picture)
{
	CLEANUP(profile_deinit) struct profile old;
	CLEANUP(profile_deinit) struct profile new;

	profile_init(&old, &reading->catalog);
	profile_init(&new, &reading->catalog);
	if (reading_run(reading, &files[0], 1, profile_sink(&old)) ||
	    reading_run(reading, &files[1], 1, profile_sink(&new)))
		return -1;
	if ((old.totals.kind == PROFILE_OFF_CPU) != (new.totals.kind == PROFILE_OFF_CPU))
		return fail(
			"cannot compare %s samples with %s samples; record both in the same way",
			profile_kind_name(old.totals.kind), profile_kind_name(new.totals.kind));
	if (picture && change_output_write(picture, &old, &new))
		return -1;
	if (table)
		difference_print(stdout, &old, &new, table->key, table->order, table->limit);
	return 0;
}

static int diff(int argc, char **argv)
{
	AUTO_READING struct reading reading;
	struct table_request table = { .limit = 15 };
	struct output_request request = { 0 };

	reading_init(&reading);

	const struct option_group groups[] = {
		{ "What to show", diff_options, &table },
		{ NULL, picture_options, &request },
		READING_OPTION_GROUPS(&reading),
		{ 0 },
	};
	struct operands files = options_parse(&diff_command, groups, argc, argv);

	if (files.count != 2)
		return usage_error(&diff_command, "name two recordings, the old and the new");
	if (table.key >= BY_THREAD || table.order == ORDER_NAME)
		return usage_error(&diff_command,
				   "diff compares self or total shares, by function, "
				   "line, file or module");
	if (request.format && !request.path)
		request.path = "-";

	struct change_output *picture = request.path ? change_output_open(&request) : NULL;

	if (request.path && !picture)
		return -1;

	int result =
		compare(&reading, files.words, output_is_stdout(&request) ? NULL : &table, picture);

	change_output_close(picture);
	return result;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "what got slower and what got faster between two recordings",
	.usage = "OLD NEW [-o OUT] [OPTION...]",
	.details =
		"Shows the functions whose share of the samples moved most, in percentage points.\n"
		"Changes that sampling noise explains are set apart.",
	.examples =
		"  stackprof-bpf diff before.eventlog after.eventlog\n"
		"  stackprof-bpf diff before.eventlog after.eventlog --sort total -o change.html\n",
	.run = diff,
};
