#include "user/profile/history.h"

#include "user/base/clock.h"

enum {
	SLICES_PER_WINDOW = 10
};

static struct history *lock(struct sink *sink)
{
	struct history *history = container_of(sink, struct history, sink);

	pthread_mutex_lock(&history->lock);
	return history;
}

static int unlock(struct history *history)
{
	pthread_mutex_unlock(&history->lock);
	return 0;
}

static void forget_source(struct history *history)
{
	vec_free(&history->frames);
	vec_free(&history->processes);
	vec_free(&history->strings);
}

static void open_slice(struct history *history)
{
	struct history_slice *slice = xcalloc(1, sizeof(*slice));

	catalog_init(&slice->catalog);
	profile_init(&slice->profile, &slice->catalog);
	slice->profile.totals.kind = history->description.kind;
	slice->profile.totals.period_ns = history->description.period_ns;
	slice->opened_ns = monotonic_ns();
	vec_push(&history->slices, slice);
	forget_source(history);
}

static void drop_slices_before(struct history *history, uint64_t time_ns)
{
	size_t kept = 0;

	vec_for_each(each, &history->slices) {
		struct history_slice *slice = *each;

		if (slice->is_frozen || slice->opened_ns >= time_ns) {
			history->slices.items[kept++] = slice;
			continue;
		}
		history->has_expired = true;
		profile_deinit(&slice->profile);
		catalog_deinit(&slice->catalog);
		free(slice);
	}
	history->slices.count = kept;
}

static struct history_slice *last_slice(struct history *history)
{
	return *vec_last(&history->slices);
}

static string_id copy_string(struct history *history, string_id id)
{
	uint32_t *copy = idmap_at(&history->strings, id);

	if (!*copy)
		*copy = catalog_add_bytes(&last_slice(history)->catalog,
					  catalog_string(history->source, id),
					  catalog_string_size(history->source, id)) +
			1;
	return *copy - 1;
}

/* Only what a table shows is kept, so frames of one line become one. */
static frame_id copy_frame(struct history *history, frame_id id)
{
	struct catalog *catalog = &last_slice(history)->catalog;
	const struct frame *frame = catalog_frame(history->source, id);
	struct module module = {
		.path = copy_string(history, catalog_module(history->source, frame->module)->path),
	};
	struct frame kept = { .line = frame->line, .kind = frame->kind };

	kept.name = copy_string(history, frame->name);
	kept.file = copy_string(history, frame->file);
	kept.module = catalog_add_module(catalog, &module);
	return catalog_add_frame(catalog, &kept);
}

static process_id copy_process(struct history *history, process_id id)
{
	uint32_t *copy = idmap_at(&history->processes, id);

	if (!*copy) {
		const struct process *process = catalog_process(history->source, id);
		struct process kept = { .pid = process->pid };

		kept.name = copy_string(history, process->name);
		kept.container = copy_string(history, process->container);
		*copy = catalog_add_process(&last_slice(history)->catalog, &kept) + 1;
	}
	return *copy - 1;
}

static int history_begin(struct sink *sink, const struct stream_info *info)
{
	struct history *history = lock(sink);

	totals_begin(&history->description, info);
	open_slice(history);
	return unlock(history);
}

static int history_sample(struct sink *sink, const struct sample *sample)
{
	struct history *history = lock(sink);
	struct sample copy = *sample;

	history->stack.count = 0;

	frame_id *frames = vec_extend(&history->stack, sample->depth);

	for (uint32_t i = 0; i < sample->depth; i++) {
		uint32_t *known = idmap_at(&history->frames, sample->frames[i]);

		if (!*known)
			*known = copy_frame(history, sample->frames[i]) + 1;
		frames[i] = *known - 1;
	}
	copy.frames = frames;
	copy.process = copy_process(history, sample->process);
	copy.thread_name = copy_string(history, sample->thread_name);
	copy.green_thread.label = 0;
	sink_sample(profile_sink(&last_slice(history)->profile), &copy);
	return unlock(history);
}

static int history_loss(struct sink *sink, const struct loss *loss)
{
	struct history *history = lock(sink);

	sink_loss(profile_sink(&last_slice(history)->profile), loss);
	return unlock(history);
}

static int history_flush(struct sink *sink)
{
	struct history *history = lock(sink);
	uint64_t now = monotonic_ns();

	if (now - last_slice(history)->opened_ns >= history->window_ns / SLICES_PER_WINDOW) {
		/* A slice goes only once its successor, too, was opened before the window. */
		uint64_t first_kept = 0;

		open_slice(history);
		vec_for_each(slice, &history->slices)
			if ((*slice)->opened_ns + history->window_ns <= now)
				first_kept = (*slice)->opened_ns;
		drop_slices_before(history, first_kept);
	}
	return unlock(history);
}

static int history_forget(struct sink *sink)
{
	struct history *history = lock(sink);

	forget_source(history);
	return unlock(history);
}

static int history_end(struct sink *sink)
{
	struct history *history = lock(sink);

	history->has_ended = true;
	return unlock(history);
}

void history_init(struct history *history, const struct catalog *source, uint64_t window_ns)
{
	*history = (struct history){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.window_ns = window_ns,
		.source = source,
	};
	history->sink = (struct sink){
		.begin = history_begin,
		.sample = history_sample,
		.loss = history_loss,
		.flush = history_flush,
		.forget = history_forget,
		.end = history_end,
		.destroy = sink_leave,
	};
}

static void set_frozen(struct history *history, bool is_frozen)
{
	history->is_paused = is_frozen;
	vec_for_each(slice, &history->slices)
		(*slice)->is_frozen = is_frozen;
}

void history_deinit(struct history *history)
{
	set_frozen(history, false);
	drop_slices_before(history, UINT64_MAX);
	forget_source(history);
	totals_deinit(&history->description);
	vec_free(&history->slices);
	vec_free(&history->stack);
}

void history_pause(struct history *history, bool is_paused)
{
	lock(&history->sink);
	set_frozen(history, is_paused);
	if (is_paused)
		open_slice(history);
	unlock(history);
}

void history_clear(struct history *history)
{
	lock(&history->sink);
	set_frozen(history, false);
	drop_slices_before(history, UINT64_MAX);
	history->has_expired = false;
	open_slice(history);
	unlock(history);
}
