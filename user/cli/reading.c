#include "user/cli/reading.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

#include "user/cli/binary_names.h"
#include "user/cli/path_list.h"
#include "user/cli/values.h"
#include "user/cli/warnings.h"
#include "user/profile/tee.h"

static atomic_bool is_stopped;
static bool shows_progress;

static int parse_dialect(const char *text, void *field)
{
	int choice = parse_choice(text, (const char *[]){ "a", "b", NULL });

	*(enum dialect *)field = choice ? DIALECT_B : DIALECT_A;
	return choice < 0 ? -1 : 0;
}

static int parse_samples(const char *text, void *field)
{
	int choice = parse_choice(text, (const char *[]){ "call-stack", "cost-centre", NULL });

	*(enum sample_source *)field = choice ? SAMPLES_COST_CENTRES : SAMPLES_CALL_STACKS;
	return choice < 0 ? -1 : 0;
}

const struct option_spec ghc_options[] = {
	{ "dialect", 0, "a|b", parse_dialect, offsetof(struct reading, playback.options.dialect),
	  "for a log that does not show it: a for ghc-stack-profiler 0.1 and 0.2, b for later" },
	{ "samples", 0, "KIND", parse_samples, offsetof(struct reading, playback.options.samples),
	  "for a log that has both: call-stack (the default) or cost-centre" },
	{ "binary", 0, "FILE", parse_text, offsetof(struct reading, binary),
	  "the program that wrote the log, to name frames from its info-table map" },
	{ 0 },
};

void reading_stop(void)
{
	is_stopped = true;
}

static void on_signal(int number)
{
	reading_stop();
}

bool reading_is_stopped(void)
{
	return is_stopped;
}

static void show_progress(const struct playback_progress *progress)
{
	fprintf(stderr, "\rReading: %" PRIu64 " MB, %" PRIu64 " samples",
		progress->bytes_read >> 20, progress->samples);
	if (progress->bytes_read < progress->bytes_in_all)
		fprintf(stderr, ", %" PRIu64 "%%",
			100 * progress->bytes_read / progress->bytes_in_all);
	else if (!progress->bytes_in_all)
		fputs("; Ctrl-C to finish", stderr);
	fputs("\033[K", stderr);
	shows_progress = true;
}

static void clear_progress(void)
{
	if (shows_progress)
		fputs("\r\033[K", stderr);
	shows_progress = false;
}

static int report_findings(struct playback *playback, const char *name, uint64_t samples,
			   const struct reader_findings *findings)
{
	clear_progress();
	return warn_of_findings(container_of(playback, struct reading, playback), name, samples,
				findings);
}

void reading_init(struct reading *reading)
{
	*reading = (struct reading){
		.playback = { .should_stop = reading_is_stopped, .on_findings = report_findings },
	};
	catalog_init(&reading->catalog);
}

void reading_deinit(struct reading *reading)
{
	binary_names_close(reading->playback.options.ipe_source);
	filter_deinit(&reading->filter);
	catalog_deinit(&reading->catalog);
}

/* Stands before the real sink, so that an empty result never replaces a file. */
struct emptiness_guard {
	struct sink sink;
	const struct reading *reading;
	bool has_sample;
};

static int guard_sample(struct sink *sink, const struct sample *sample)
{
	container_of(sink, struct emptiness_guard, sink)->has_sample = true;
	return 0;
}

static int guard_end(struct sink *sink)
{
	const struct emptiness_guard *guard = container_of(sink, struct emptiness_guard, sink);
	const struct playback *playback = &guard->reading->playback;
	const char *subject = playback->count == 1 ? playback->inputs->location : "the recordings";

	if (guard->has_sample)
		return 0;
	if (filter_selects(&guard->reading->filter))
		return fail("no samples of %s pass the filters; report --by process, without them, "
			    "shows what there is",
			    subject);
	return fail("no samples in %s", subject);
}

/* The first signal ends the reading in good order, and a second one ends the program. */
static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (signal(numbers[i], SIG_IGN) != SIG_IGN || numbers[i] != SIGHUP)
			sigaction(numbers[i], &action, NULL);
}

int reading_run(struct reading *reading, char *const *locations, size_t count, struct sink *sink)
{
	CLEANUP(path_list_free) path_list paths = { 0 };
	struct playback *playback = &reading->playback;
	struct emptiness_guard guard = {
		.sink = { .sample = guard_sample,
			  .forget = sink_keep_nothing,
			  .end = guard_end,
			  .destroy = sink_leave },
		.reading = reading,
	};
	AUTO_SINK struct sink *chain =
		filter_create(&reading->filter, &reading->catalog, tee_create(&guard.sink, sink));

	if (!chain)
		return -1;
	if (reading->binary && !playback->options.ipe_source) {
		playback->options.ipe_source = binary_names_open(reading->binary);
		if (!playback->options.ipe_source)
			return -1;
	}
	for (size_t i = 0; i < count; i++)
		path_list_add(&paths, &reading->filter, locations[i]);
	if (!paths.count)
		return fail(
			"no recording in %s covers that time; the files' names give their starts, "
			"in UTC",
			locations[0]);
	playback->inputs = paths.items;
	playback->count = paths.count;
	playback->on_progress =
		isatty(STDERR_FILENO) && !reading->held_warnings ? show_progress : NULL;
	catch_signals();

	int result = playback_run(playback, &reading->catalog, chain);

	clear_progress();
	return result;
}
