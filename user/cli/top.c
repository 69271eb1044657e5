#include "user/view/top.h"

#include "user/base/clock.h"
#include "user/cli/reading.h"
#include "user/cli/table_options.h"
#include "user/cli/values.h"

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

	struct top *top = top_create(settings, &reading->catalog);

	if (!top)
		return -1;
	reading->held_warnings = &warnings;
	reading->playback.is_live = true;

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

static int top(int argc, char **argv)
{
	AUTO_READING struct reading reading;
	struct table_request table = { 0 };
	struct top_settings settings = { .window_ns = 30 * NS_PER_SECOND };

	reading_init(&reading);

	const struct option_group groups[] = {
		{ "What to show", table_options, &table },
		{ NULL, window_options, &settings },
		READING_OPTION_GROUPS(&reading),
		{ 0 },
	};
	struct operands files = options_parse(&top_command, groups, argc, argv);

	settings.key = table.key;
	settings.order = table.order;
	if (!files.count)
		return usage_error(&top_command, "name a target or a recording");
	return show_recordings(&reading, files, &settings);
}

const struct command top_command = {
	.name = "top",
	.summary = "a live table of hot functions, of a target or a recording",
	.usage = "TARGET | FILE... [OPTION...]",
	.details = "Shows a live table of hot functions. Press ? in it for the keys.\n" FILE_HELP,
	.examples = "  sudo stackprof-bpf top -a\n"
		    "  sudo stackprof-bpf top -p 1234 --by line\n"
		    "  stackprof-bpf top x.eventlog\n"
		    "  stackprof-bpf top unix:/run/app/eventlog.sock\n",
	.run = top,
};
