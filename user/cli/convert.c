#include "user/cli/reading.h"
#include "user/export/output.h"
#include "user/profile/summary.h"
#include "user/profile/tee.h"

static int convert(int argc, char **argv)
{
	AUTO_READING struct reading reading;
	struct output_request request = { 0 };

	reading_init(&reading);

	const struct option_group groups[] = {
		{ "Output", output_options, &request },
		READING_OPTION_GROUPS(&reading),
		{ 0 },
	};
	struct operands files = options_parse(&convert_command, groups, argc, argv);

	if (!files.count)
		return usage_error(&convert_command, "name a recording to convert");
	if (!request.path && !request.format)
		return usage_error(&convert_command, "say where to write, as in -o profile.html");
	if (!request.path)
		request.path = "-";
	reading.playback.options.tells_forgetting = true;

	struct sink *output = output_open(&request, &reading.catalog, NULL);
	CLEANUP(counter_deinit) struct counter counter;

	counter_init(&counter, &reading.catalog);
	if (!output ||
	    reading_run(&reading, files.words, files.count, tee_create(&counter.sink, output)))
		return -1;
	/* Most formats have no place for losses, so those are told even to a script. */
	if (isatty(STDERR_FILENO) || counter.totals.lost) {
		AUTO_FREE char *summary = summary_text(&counter.totals);

		tell_user("wrote %s: %s",
			  strcmp(request.path, "-") ? request.path : "standard output", summary);
	}
	return 0;
}

const struct command convert_command = {
	.name = "convert",
	.summary = "write a recording in another format, or merge several",
	.usage = "FILE... -o OUT [OPTION...]",
	.details = "Writes recordings in another format. Several are merged by time.\n" FILE_HELP,
	.examples = "  stackprof-bpf convert x.eventlog -o x.html\n"
		    "  stackprof-bpf convert a.eventlog b.eventlog -o both.pb.gz\n"
		    "  stackprof-bpf convert x.eventlog --comm nginx --from 10 --to 20 -o x.svg\n"
		    "  stackprof-bpf convert x.eventlog --format jsonl | jq .frames[0].name\n",
	.run = convert,
};
