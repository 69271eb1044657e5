#include "user/cli/reading.h"

#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

#include "user/base/text.h"
#include "user/cli/binary_names.h"
#include "user/cli/values.h"
#include "user/export/series.h"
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

static void warn(const struct reading *reading, const char *name, uint64_t count, const char *text)
{
	AUTO_FREE char *line = count ? xasprintf("%s: %s: %" PRIu64, name, text, count)
				     : xasprintf("%s: %s", name, text);

	if (reading->held_warnings)
		put_bytes(reading->held_warnings, line, strlen(line) + 1);
	else
		tell_user("%s", line);
}

static const char *why_no_samples(const struct reader_findings *findings)
{
	if (findings->unread_call_stacks)
		return "it has no cost-centre samples, only call stacks; leave out --samples";
	if (findings->unread_cost_centre_samples)
		return "it has no call stacks, only cost-centre samples; leave out --samples";
	if (findings->malformed)
		return "it holds no samples that can be read; its messages are malformed";
	if (findings->is_ours && findings->is_cut)
		return "it holds no samples: it is cut off before the first";
	if (findings->is_ours)
		return "it holds no samples: the target was idle, or gone before the first; record "
		       "for longer, or at a higher rate with -F";
	return "it holds no samples; to get some, record the program with stackprof-bpf -p PID, "
	       "or build it with -prof and run it with +RTS -p -l, or use ghc-stack-profiler";
}

static int report_findings(struct playback *playback, const char *name, uint64_t samples,
			   const struct reader_findings *findings)
{
	const struct reading *reading = container_of(playback, struct reading, playback);
	const struct {
		uint64_t count;
		const char *text;
	} counted[] = {
		{ findings->malformed, "malformed messages skipped" },
		{ findings->other_undefined_ids, "ids used but never defined (their frames stay)" },
		{ findings->undefined_ipe_ids,
		  reading->binary
			  ? "IPE ids never defined, not by --binary either (shown as numbers)"
			  : "IPE ids never defined (shown as numbers; build with "
			    "-finfo-table-map, or give --binary PROGRAM)" },
		{ playback->options.samples ? 0 : findings->unread_cost_centre_samples,
		  "cost-centre samples not read (--samples cost-centre reads them)" },
	};

	clear_progress();
	if (!samples && playback->count == 1)
		return fail("%s: %s", name, why_no_samples(findings));
	/* Among many of our files, one that covers an idle time is nothing to speak of. */
	if (!samples && (!findings->is_ours || findings->is_cut))
		warn(reading, name, 0, why_no_samples(findings));
	else if (findings->is_cut)
		warn(reading, name, 0,
		     "it is cut off, or still being written; every whole sample was read");
	if (findings->is_gone)
		warn(reading, name, 0, "it was deleted before it could be read");
	if (findings->has_trailing_bytes)
		warn(reading, name, 0,
		     "what follows its end was not read; to merge recordings, name each of them");
	if (findings->overruled_dialect)
		warn(reading, name, 0,
		     "it proves to be of the other dialect, so --dialect was ignored");
	for (size_t i = 0; i < ARRAY_SIZE(counted); i++)
		if (counted[i].count)
			warn(reading, name, counted[i].count, counted[i].text);
	return 0;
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
	const char *subject = playback->count == 1 ? playback->locations[0] : "the recordings";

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

typedef VEC(char *) path_list;

static void path_list_free(path_list *paths)
{
	vec_for_each(path, paths)
		free(*path);
	vec_free(paths);
}

static int is_recording(const struct dirent *entry)
{
	return ends_with(entry->d_name, ".eventlog") || ends_with(entry->d_name, ".eventlog.zst");
}

/* A time that counts from the start needs the first file, so then all are read. */
static bool is_out_of_range(const struct filter *filter, const char *path)
{
	if (filter->from.origin == BOUND_SINCE_START || filter->to.origin == BOUND_SINCE_START)
		return false;
	return series_file_is_outside(path, filter->from.ns,
				      filter->to.origin ? filter->to.ns : UINT64_MAX);
}

/* A directory stands for the recordings in it. */
static void add_location(path_list *paths, const struct filter *filter, const char *location)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(location, &entries, is_recording, versionsort);

	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", location, entries[i]->d_name);

		if (!is_out_of_range(filter, path))
			vec_push(paths, take_pointer(path));
		free(entries[i]);
	}
	if (count <= 0)
		vec_push(paths, xstrdup(location));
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
		add_location(&paths, &reading->filter, locations[i]);
	if (!paths.count)
		return fail(
			"no recording in %s covers that time; the files' names give their starts, "
			"in UTC",
			locations[0]);
	playback->locations = paths.items;
	playback->count = paths.count;
	playback->on_progress =
		isatty(STDERR_FILENO) && !reading->held_warnings ? show_progress : NULL;
	catch_signals();

	int result = playback_run(playback, &reading->catalog, chain);

	clear_progress();
	return result;
}
