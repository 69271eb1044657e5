#include <fcntl.h>
#include <sys/stat.h>

#include "user/base/clock.h"
#include "user/cli/common_options.h"
#include "user/cli/outlets.h"
#include "user/cli/record_options.h"
#include "user/profile/filter.h"
#include "user/view/table.h"

enum {
	HOTTEST_FUNCTIONS = 10,
	MOST_SUMMARY_ROWS = 8192,
};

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

static int record_to_output(struct recording *recording, struct outlets *outlets,
			    const struct filter *filter)
{
	CLEANUP(catalog_deinit) struct catalog catalog;
	CLEANUP(tally_deinit) struct tally tally;

	catalog_init(&catalog);
	tally_init(&tally, &catalog, BY_FUNCTION);
	tally.most_rows = MOST_SUMMARY_ROWS;

	struct sink *output = outlets_open(outlets, recording, &catalog, tally_sink(&tally));
	struct sink *sink = output ? filter_create(filter, &catalog, output) : NULL;
	int result = sink ? recording_run(recording, &catalog, sink) : -1;

	sink_destroy(sink);
	if (result)
		return -1;
	if (recording->has_run) {
		print_summary(recording, &tally);
		if (outlets_finish(outlets))
			return -1;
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

/* Opening a FIFO waits for its reader, and Ctrl-C does not work once the recording is open. */
static int await_reader(const struct output_request *output)
{
	const char *path = output->path;
	struct stat status;

	if (!path || output_is_stdout(output) || stat(path, &status) || !S_ISFIFO(status.st_mode))
		return -1;

	int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0 || errno != ENXIO)
		return fd;
	tell_user("waiting for a program to read %s", path);
	return open(path, O_WRONLY | O_CLOEXEC);
}

static int record(int argc, char **argv)
{
	CLEANUP(record_request_deinit) struct record_request request = { 0 };
	CLEANUP(filter_deinit) struct filter filter = { 0 };
	CLEANUP(outlets_deinit) struct outlets outlets = { .output.is_live = true };
	const struct option_group groups[] = {
		{ "Target", target_options, &request },
		{ "Sampling", sampling_options, &request },
		{ "Output", output_options, &outlets.output },
		{ "Always on (with --listen or --otlp, only -o or --rotate writes a file)",
		  always_on_options, &outlets },
		{ NULL, otlp_options, &outlets.otlp },
		{ "Stacks", stack_options, &filter },
		{ NULL, symbol_options, &request },
		{ 0 },
	};
	struct operands operands = options_parse(&record_command, groups, argc, argv);

	if (operands.count > count_words(operands.command))
		return usage_error(&record_command,
				   "unexpected '%s'; to run a command, put -- before it",
				   operands.words[0]);
	if (record_request_complete(&request, operands.command) != 1)
		return usage_error(&record_command, "choose one target: " TARGET_HELP);
	if (outlets_complete(&outlets))
		return usage_error(&record_command, "%s", error_message());
	request.options.no_kernel = filter.no_kernel;
	request.options.target.keeps_stdout = output_is_stdout(&outlets.output);
	/* A command has the terminal to itself. */
	request.options.shows_progress = isatty(STDERR_FILENO) && !operands.command;

	__attribute__((unused)) AUTO_CLOSE int fifo = await_reader(&outlets.output);
	CLEANUP(recording_close) struct recording recording;

	if (recording_open(&recording, &request.options))
		return -1;
	return record_to_output(&recording, &outlets, &filter);
}

const struct command record_command = {
	.name = "record",
	.summary = "sample a process, a command or the whole host (the default)",
	.usage = "TARGET [-F HZ] [-d DURATION] [-o FILE] [OPTION...]",
	.details = "Samples call stacks. TARGET is " TARGET_HELP ".",
	.examples = "  sudo stackprof-bpf -p 1234\n"
		    "  sudo stackprof-bpf -a -d 30 -o host.html\n"
		    "  sudo stackprof-bpf --cgroup system.slice/nginx.service -d 10\n"
		    "  sudo stackprof-bpf -o build.eventlog -- make -j8\n"
		    "  sudo stackprof-bpf -a -F 19 --otlp http://localhost:4318\n"
		    "  sudo stackprof-bpf -a -F 19 --rotate 1h --keep 7d -o /var/tmp/profiles\n",
	.run = record,
};
