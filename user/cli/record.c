#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/cli/common_options.h"
#include "user/cli/record_options.h"
#include "user/export/output.h"
#include "user/profile/filter.h"
#include "user/profile/tee.h"
#include "user/view/table.h"

enum {
	HOTTEST_FUNCTIONS = 10
};

static void print_next_step(const struct output_request *request, const char *path)
{
	AUTO_BUFFER byte_vec name = { 0 };

	if (!strcmp(path, "-"))
		return;
	put_escaped(&name, TEXT_PLAIN, path);

	const char *text = buffer_string(&name);
	const char *quote = strpbrk(text, " \"$&()*;<>?[\\]`|") ? "'" : "";

	fprintf(stderr, "wrote %s\n", text);
	if (output_is_eventlog(request))
		fprintf(stderr,
			"next:  stackprof-bpf report %s%s%s\n"
			"       stackprof-bpf convert %s%s%s -o flame.html\n",
			quote, text, quote, quote, text, quote);
}

static void print_summary(struct recording *recording, const struct tally *tally)
{
	if (recording->findings.samples) {
		fputc('\n', stderr);
		table_print(stderr, tally, ORDER_SELF, HOTTEST_FUNCTIONS);
		fputc('\n', stderr);
	} else {
		findings_add_note(
			&recording->findings,
			recording->options.off_cpu
				? "the target never waited; leave out --off-cpu"
				: "the target hardly ran; record for longer, or see where it waits with --off-cpu");
	}
	fprintf(stderr, "%.1f s ", (double)recording->length_ns / NS_PER_SECOND);
	if (recording->options.off_cpu)
		fputs("off-CPU: ", stderr);
	else
		fprintf(stderr, "at %u Hz: ", recording->options.frequency);
	findings_print(&recording->findings, stderr);
}

static int record_to_output(struct recording *recording, const struct output_request *request,
			    const struct filter *filter)
{
	CLEANUP(catalog_deinit) struct catalog catalog;
	CLEANUP(tally_deinit) struct tally tally;
	AUTO_FREE char *path = NULL;

	catalog_init(&catalog);
	tally_init(&tally, &catalog, BY_FUNCTION);

	struct sink *output = output_open(request, &catalog, &path);
	struct sink *sink =
		output ? filter_create(filter, &catalog, tee_create(output, tally_sink(&tally)))
		       : NULL;
	int result = sink ? recording_run(recording, &catalog, sink) : -1;

	sink_destroy(sink);
	if (result)
		return -1;
	if (recording->has_run) {
		print_summary(recording, &tally);
		print_next_step(request, path);
	}
	return recording->command_status;
}

static size_t count_words(char *const *words)
{
	size_t count = 0;

	while (words && words[count])
		count++;
	return count;
}

static int record(int argc, char **argv)
{
	CLEANUP(record_request_deinit) struct record_request request = { 0 };
	CLEANUP(filter_deinit) struct filter filter = { 0 };
	struct output_request output = { .is_live = true };
	const struct option_group groups[] = {
		{ "Target", target_options, &request }, { "Sampling", sampling_options, &request },
		{ "Output", output_options, &output },	{ "Stacks", stack_options, &filter },
		{ NULL, symbol_options, &request },	{ 0 },
	};
	struct operands operands = options_parse(&record_command, groups, argc, argv);

	if (operands.count > count_words(operands.command))
		return usage_error(&record_command,
				   "unexpected '%s'; to run a command, put -- before it",
				   operands.words[0]);
	if (record_request_complete(&request, operands.command) != 1)
		return usage_error(&record_command, "choose one target: " TARGET_HELP);
	request.options.no_kernel = filter.no_kernel;
	/* A command has the terminal to itself. */
	request.options.shows_progress = isatty(STDERR_FILENO) && !operands.command;

	CLEANUP(recording_close) struct recording recording;

	if (recording_open(&recording, &request.options))
		return -1;
	return record_to_output(&recording, &output, &filter);
}

const struct command record_command = {
	.name = "record",
	.summary = "sample a process, a command or the whole host (the default)",
	.usage = "TARGET [-F HZ] [-d DURATION] [-o FILE] [OPTION...]",
	.details = "Samples call stacks. TARGET is " TARGET_HELP ".",
	.examples = "  sudo stackprof-bpf -p 1234\n"
		    "  sudo stackprof-bpf -a -d 30 -o host.html\n"
		    "  sudo stackprof-bpf --cgroup system.slice/nginx.service -d 10\n"
		    "  sudo stackprof-bpf -o build.eventlog -- make -j8\n",
	.run = record,
};
