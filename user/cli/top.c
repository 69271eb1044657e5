#include "user/view/top.h"

#include <signal.h>

#include "user/base/clock.h"
#include "user/cli/reading.h"
#include "user/cli/record_options.h"
#include "user/cli/table_options.h"

enum {
	ROWS_LEFT_ON_SCREEN = 10
};

static const struct option_spec window_options[] = {
	{ "window", 0, "DURATION", parse_duration, offsetof(struct top_settings, window_ns),
	  "how far back a live table reaches (default: 30s)" },
	{ 0 },
};

static int show_recordings(struct reading *reading, struct operands files,
			   struct top_settings *settings)
{
	AUTO_BUFFER byte_vec warnings = { 0 };

	settings->on_quit = reading_stop;
	settings->is_interrupted = reading_is_stopped;

	struct top *top = top_create(settings, &reading->catalog);

	if (!top)
		return -1;
	reading->held_warnings = &warnings;
	reading->playback.is_live = true;
	reading->playback.options.tells_forgetting = true;
	if (access(files.words[0], F_OK) && strchr(files.words[0], ':'))
		tell_user("waiting for samples from %s", files.words[0]);

	int result = reading_run(reading, files.words, files.count, top_sink(top));

	if (!result)
		top_wait(top);
	if (top_was_quit(top))
		result = 0;
	top_destroy(top);
	for (size_t at = 0; at < warnings.count; at += strlen((char *)warnings.items + at) + 1)
		tell_user("%s", (char *)warnings.items + at);
	return result;
}

static void end_recording(void)
{
	kill(getpid(), SIGINT);
}

static int show_target(struct reading *reading, struct recording_options *options,
		       struct top_settings *settings)
{
	CLEANUP(recording_close) struct recording recording;

	options->no_kernel = reading->filter.no_kernel;
	settings->on_quit = end_recording;
	if (recording_open(&recording, options))
		return -1;

	struct top *top = top_create(settings, &reading->catalog);
	struct sink *sink =
		top ? filter_create(&reading->filter, &reading->catalog, top_sink(top)) : NULL;
	int result = sink ? recording_run(&recording, &reading->catalog, sink) : -1;

	sink_destroy(sink);
	if (!result && recording.has_run) {
		top_leave_table(top, ROWS_LEFT_ON_SCREEN);
		findings_print(&recording.findings, stderr);
	}
	top_destroy(top);
	return result ? -1 : recording.command_status;
}

static int top(int argc, char **argv)
{
	AUTO_READING struct reading reading;
	CLEANUP(record_request_deinit) struct record_request request = { 0 };
	struct table_request table = { 0 };
	struct top_settings settings = { .window_ns = 30 * NS_PER_SECOND };

	reading_init(&reading);

	const struct option_group groups[] = {
		{ "Target", target_options, &request },
		{ "Sampling", sampling_options, &request },
		{ NULL, symbol_options, &request },
		{ "What to show", table_options, &table },
		{ NULL, window_options, &settings },
		READING_OPTION_GROUPS(&reading),
		{ 0 },
	};
	struct operands files = options_parse(&top_command, groups, argc, argv);
	bool has_files = files.count && files.words != files.command;

	settings.key = table.key;
	settings.order = table.order;
	/* With a recording, -p chooses among its processes, as it does for report. */
	if (has_files) {
		vec_append(&reading.filter.pids, request.pids.items, request.pids.count);
		request.pids.count = 0;
	}
	if (record_request_complete(&request, files.command) + has_files != 1)
		return usage_error(&top_command, "name a recording, or one target: " TARGET_HELP);
	return has_files ? show_recordings(&reading, files, &settings)
			 : show_target(&reading, &request.options, &settings);
}

const struct command top_command = {
	.name = "top",
	.summary = "a live table of hot functions, of a target or a recording",
	.usage = "TARGET | FILE... [OPTION...]",
	.details = "Shows a live table of hot functions. Press ? in it for the keys.\n"
		   "TARGET is " TARGET_HELP ".\n" FILE_HELP,
	.examples = "  sudo stackprof-bpf top -a\n"
		    "  sudo stackprof-bpf top -p 1234 --by line\n"
		    "  stackprof-bpf top x.eventlog\n"
		    "  stackprof-bpf top unix:/run/app/eventlog.sock\n",
	.run = top,
};
