#include "user/eventlog/playback.h"

#include <sys/param.h>

#include "user/base/clock.h"
#include "user/base/heap.h"
#include "user/eventlog/input.h"
#include "user/model/names.h"

#define TICK_NS (250 * NS_PER_MS)
#define RELEASE_NS NS_PER_SECOND
/* Ctrl-C reaches a whole pipeline, and the recorder at its head has yet to write its last. */
#define PIPE_GRACE_NS (2 * NS_PER_SECOND)

enum {
	SAMPLES_PER_LOOK_AT_CLOCK = 1024
};

struct track {
	const char *location;
	struct input input;
	/* NULL before the track's time has come, and after its end. */
	struct eventlog_reader *reader;
	struct stream_info info;
	enum read_step step;
	uint64_t time_ns; /* Of the sample or loss in hand. */
	uint64_t samples;
	uint64_t released_ns;
	struct reader_findings findings;
};

struct player {
	struct playback *playback;
	struct catalog *catalog;
	struct sink *sink;
	VEC(struct track) tracks;
	time_heap queue; /* Of the tracks that have not ended. */
	bool has_begun;
	uint64_t period_ns;
	uint64_t samples;
	uint64_t weight_ns;
	uint64_t ticked_ns;
	uint64_t stopped_ns;
};

static const struct reader_findings GONE = { .is_ours = true, .is_gone = true };

static int blame(const struct track *track)
{
	return fail("%s: %s", track->input.name, error_message());
}

static int tick(struct player *player, const struct track *track, uint64_t now)
{
	struct playback_progress progress = { .samples = player->samples };
	bool has_stream = false;

	if (!player->stopped_ns && player->playback->should_stop())
		player->stopped_ns = now;
	if (player->stopped_ns && track->input.is_file)
		return fail("interrupted");
	if (now - player->ticked_ns < TICK_NS)
		return 0;
	player->ticked_ns = now;
	vec_for_each(each, &player->tracks) {
		progress.bytes_read += each->input.bytes_read;
		progress.bytes_in_all += each->input.file_size;
		has_stream |= !each->input.is_file;
	}
	if (has_stream)
		progress.bytes_in_all = 0;
	if (player->playback->on_progress)
		player->playback->on_progress(&progress);
	return player->has_begun && has_stream ? sink_flush(player->sink) : 0;
}

static int feed(struct player *player, struct track *track)
{
	struct input *input = &track->input;
	uint64_t now = monotonic_ns();
	uint64_t grace_ns = input->is_socket || player->playback->is_live ? 0 : PIPE_GRACE_NS;

	if (tick(player, track, now))
		return -1;

	enum input_status status =
		player->stopped_ns && now >= player->stopped_ns + grace_ns
			? INPUT_ENDED
			: input_read(input, eventlog_reader_input(track->reader));

	if (status == INPUT_FAILED)
		return blame(track);
	if (status == INPUT_ENDED)
		eventlog_reader_end_input(track->reader);
	if (input->is_file && !input->zstd) {
		eventlog_reader_allow_rereading(track->reader, input->fd, input->file_start);
	} else if (!input->is_file && player->playback->is_live &&
		   now - track->released_ns >= RELEASE_NS) {
		track->released_ns = now;
		eventlog_reader_release(track->reader);
	}
	return 0;
}

static void close_track(struct track *track)
{
	eventlog_reader_destroy(take_pointer(track->reader));
	input_close(&track->input);
}

static int advance(struct player *player, struct track *track)
{
	while ((track->step = eventlog_reader_next(track->reader)) == READ_NOTHING)
		if (feed(player, track))
			return -1;
	if (track->step == READ_SAMPLE)
		track->time_ns = eventlog_reader_sample(track->reader)->time_ns;
	else if (track->step == READ_LOSS)
		track->time_ns = eventlog_reader_loss(track->reader)->time_ns;

	if (track->step == READ_END) {
		track->findings = eventlog_reader_findings(track->reader);
		track->findings.is_cut &= !player->stopped_ns;
		close_track(track);
	}
	return track->step == READ_FAILED ? blame(track) : 0;
}

/* Reads up to the stream's beginning. */
static int open_track(struct player *player, struct track *track)
{
	if (input_open(&track->input, track->location))
		return blame(track);
	track->reader = eventlog_reader_create(player->catalog, &player->playback->options);
	if (advance(player, track))
		return -1;
	track->info = *eventlog_reader_info(track->reader);
	track->time_ns = track->info.start_ns;
	return 0;
}

/* Of thousands of files in sequence, only those whose time has come need be open. */
static bool can_wait_closed(const struct track *track)
{
	return track->input.is_file && strcmp(track->location, "-") != 0 &&
	       eventlog_reader_findings(track->reader).is_ours;
}

/* Rotation may delete a file at any time before it is opened. */
static bool has_vanished(const struct track *track)
{
	return track->input.fd < 0 && access(track->location, F_OK) && errno == ENOENT;
}

static int open_tracks(struct player *player)
{
	struct playback *playback = player->playback;

	for (size_t i = 0; i < playback->count; i++) {
		const struct playback_input *input = &playback->inputs[i];

		vec_push(&player->tracks, (struct track){ .location = input->location });

		struct track *track = vec_last(&player->tracks);

		if (!open_track(player, track)) {
			/* The first stays open, since it lends its title to the merged stream. */
			if (player->tracks.count > 1 && can_wait_closed(track))
				close_track(track);
			continue;
		}
		if (!input->was_listed || !has_vanished(track))
			return -1;
		player->tracks.count--;
		if (playback->on_findings(playback, input->location, 0, &GONE))
			return -1;
	}
	return player->tracks.count ? 0
				    : fail("each recording was deleted before it could be read");
}

static int begin(struct player *player)
{
	const struct track *first = &player->tracks.items[0];
	struct stream_info merged = first->info;

	vec_for_each(track, &player->tracks) {
		const struct stream_info *info = &track->info;

		if (info->kind != merged.kind)
			return fail(
				"cannot merge %s (%s samples) with %s (%s samples); read them one "
				"at a time",
				first->input.name, profile_kind_name(merged.kind),
				track->input.name, profile_kind_name(info->kind));
		merged.start_ns = MIN(merged.start_ns, info->start_ns);
		if (info->period_ns && (!merged.period_ns || info->period_ns < merged.period_ns))
			merged.period_ns = info->period_ns;
		if (info->pid != merged.pid)
			merged.pid = 0;
		if (strcmp(info->host, merged.host) != 0)
			merged.host = "";
	}
	player->period_ns = merged.period_ns;
	player->has_begun = true;
	return sink_begin(player->sink, &merged);
}

static int reopen_track(struct player *player, struct track *track)
{
	if (!open_track(player, track))
		return 0;
	if (!has_vanished(track))
		return -1;
	track->step = READ_END;
	track->findings = GONE;
	return 0;
}

static int forget(struct player *player, struct track *track)
{
	if (sink_forget(player->sink))
		return -1;
	catalog_deinit(player->catalog);
	catalog_init(player->catalog);
	eventlog_reader_forget(track->reader);
	return 0;
}

static int deliver(struct player *player, struct track *track)
{
	if (track->step == READ_BEGIN)
		return track->reader ? 0 : reopen_track(player, track);
	if (track->step == READ_FORGET)
		return forget(player, track);
	if (track->step == READ_LOSS)
		return sink_loss(player->sink, eventlog_reader_loss(track->reader));

	const struct sample *sample = eventlog_reader_sample(track->reader);
	struct sample weighted;

	/* Samples taken at a slower rate than the merged stream's stand for more time. */
	if (!sample->weight_ns && track->info.period_ns != player->period_ns) {
		weighted = *sample;
		weighted.weight_ns = track->info.period_ns;
		sample = &weighted;
	}
	if (__builtin_add_overflow(player->weight_ns,
				   sample->weight_ns ? sample->weight_ns
						     : MAX(player->period_ns, 1),
				   &player->weight_ns))
		return fail("%s: the samples add up to over 584 years; it must be damaged",
			    track->input.name);
	track->samples++;
	if (++player->samples % SAMPLES_PER_LOOK_AT_CLOCK == 0 &&
	    tick(player, track, monotonic_ns()))
		return -1;
	return sink_sample(player->sink, sample);
}

static int merge(struct player *player)
{
	time_heap *queue = &player->queue;

	vec_for_each(track, &player->tracks)
		heap_push(queue, (struct heap_item){ track->time_ns, queue->count, track });
	while (queue->count) {
		struct track *track = queue->items[0].source;

		if (deliver(player, track) || (track->reader && advance(player, track)))
			return -1;
		if (track->step == READ_END)
			heap_remove_first(queue);
		else
			heap_postpone_first(queue, track->time_ns);
	}
	return 0;
}

static int play(struct player *player)
{
	struct playback *playback = player->playback;

	if (open_tracks(player) || begin(player) || merge(player))
		return -1;
	vec_for_each(track, &player->tracks)
		if (playback->on_findings(playback, track->input.name, track->samples,
					  &track->findings))
			return -1;
	return sink_end(player->sink);
}

int playback_run(struct playback *playback, struct catalog *catalog, struct sink *sink)
{
	struct player player = {
		.playback = playback, .catalog = catalog, .sink = sink, .ticked_ns = monotonic_ns()
	};

	playback->options.tells_forgetting &= playback->count == 1 && sink->forget;

	int result = play(&player);

	vec_for_each(track, &player.tracks)
		close_track(track);
	vec_free(&player.tracks);
	vec_free(&player.queue);
	return result;
}
