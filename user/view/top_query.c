#include "user/view/top_query.h"

static bool is_frame_step(const struct top_step *step)
{
	return step->key < BY_THREAD;
}

void top_step_free(struct top_step *step)
{
	free(take_pointer(step->name));
	free(take_pointer(step->detail));
}

void top_query_open(struct top_query *query, const struct tally_row *row)
{
	vec_push(&query->steps,
		 (struct top_step){ query->key, xstrdup(row->name), xstrdup(row->detail) });
	if (!is_frame_step(vec_last(&query->steps)))
		query->key = BY_FUNCTION;
}

struct top_step top_query_close(struct top_query *query)
{
	query->key = vec_last(&query->steps)->key;
	return query->steps.items[--query->steps.count];
}

bool top_query_shows_callers(const struct top_query *query)
{
	return query->steps.count && is_frame_step(vec_last(&query->steps));
}

void top_query_regroup(struct top_query *query, enum tally_key key)
{
	while (top_query_shows_callers(query))
		top_step_free(&query->steps.items[--query->steps.count]);
	query->key = key;
}

void top_query_free(struct top_query *query)
{
	vec_for_each(step, &query->steps)
		top_step_free(step);
	vec_free(&query->steps);
}

struct run {
	const struct top_query *query;
	struct tally *tally;
	VEC(uint32_t) path; /* The rows of the opened frames, callee first. */
	idmap thread_is_shown;
	VEC(frame_id) callers;
};

static void choose_threads(struct run *run, const struct profile *profile)
{
	uint32_t count = interner_count(&profile->threads);

	for (uint32_t thread = 0; thread < count; thread++)
		*idmap_at(&run->thread_is_shown, thread) = true;
	vec_for_each(step, &run->query->steps) {
		if (is_frame_step(step))
			break;

		CLEANUP(tally_deinit) struct tally origins;

		tally_init(&origins, profile->catalog, step->key);

		uint32_t wanted = tally_row_named(&origins, step->name, step->detail);

		for (uint32_t thread = 0; thread < count; thread++) {
			struct sample sample = profile_entry_sample(
				profile, &(struct profile_entry){ .thread = thread });

			run->thread_is_shown.items[thread] &=
				tally_row_of_origin(&origins, &sample) == wanted;
		}
	}
}

/* Leaves in `sample` only the frames that call the opened path, the innermost first. */
static void keep_callers(struct run *run, struct sample *sample)
{
	size_t length = run->path.count;

	run->callers.count = 0;
	for (size_t start = 0; start + length < sample->depth; start++) {
		size_t matched = 0;

		while (matched < length &&
		       tally_row_of_frame(run->tally, sample->frames[start + matched]) ==
			       run->path.items[matched])
			matched++;
		if (matched == length)
			vec_push(&run->callers, sample->frames[start + length]);
	}
	sample->frames = run->callers.items;
	sample->depth = (uint32_t)run->callers.count;
}

static void add_totals(struct totals *sum, const struct totals *part)
{
	if (part->all.samples) {
		sum->first_ns = sum->all.samples ? sum->first_ns : part->first_ns;
		sum->last_ns = part->last_ns;
	}
	amount_add(&sum->all, part->all);
	sum->truncated += part->truncated;
	sum->lost += part->lost;
}

static void add_slice(struct run *run, struct profile *profile)
{
	profile_settle(profile);
	add_totals(&run->tally->totals, &profile->totals);
	tally_switch_catalog(run->tally, profile->catalog);
	choose_threads(run, profile);
	vec_for_each(entry, &profile->entries) {
		struct sample sample = profile_entry_sample(profile, entry);

		if (!run->thread_is_shown.items[entry->thread])
			continue;
		if (run->path.count)
			keep_callers(run, &sample);
		if (sample.depth)
			tally_add(run->tally, &sample, entry->amount);
	}
}

void top_query_run(const struct top_query *query, struct history *history, struct tally *tally)
{
	struct run run = { .query = query, .tally = tally };

	tally_init(tally, NULL, query->key);
	vec_for_each(step, &query->steps)
		if (is_frame_step(step))
			vec_push(&run.path, tally_row_named(tally, step->name, step->detail));
	pthread_mutex_lock(&history->lock);
	totals_copy(&tally->totals, &history->description);
	vec_for_each(slice, &history->slices)
		if (history_shows(history, *slice))
			add_slice(&run, &(*slice)->profile);
	pthread_mutex_unlock(&history->lock);
	vec_free(&run.path);
	vec_free(&run.thread_is_shown);
	vec_free(&run.callers);
}
