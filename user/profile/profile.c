#include "user/profile/profile.h"

enum {
	MOST_WAITING_FRAMES = 8192
};

static struct profile *profile_of(struct sink *sink)
{
	return container_of(sink, struct profile, sink);
}

static int profile_begin(struct sink *sink, const struct stream_info *info)
{
	totals_begin(&profile_of(sink)->totals, info);
	return 0;
}

static uint32_t add_entry(struct profile *profile, uint32_t thread, uint32_t stack)
{
	uint32_t *first = idmap_at(&profile->first_entries, stack);
	uint64_t key = (uint64_t)thread << 32 | stack;

	if (*first && profile->entries.items[*first - 1].thread == thread)
		return *first - 1;

	uint64_t known = *first ? intmap_get(&profile->later_entries, key) : 0;

	if (known)
		return (uint32_t)known - 1;
	vec_push(&profile->entries, (struct profile_entry){ .thread = thread, .stack = stack });
	if (*first)
		intmap_put(&profile->later_entries, key, profile->entries.count);
	else
		*first = (uint32_t)profile->entries.count;
	return (uint32_t)profile->entries.count - 1;
}

void profile_settle(struct profile *profile)
{
	const struct waiting_sample *samples = profile->waiting.items;
	const frame_id *frames = profile->waiting_frames.items;
	size_t count = profile->waiting.count;
	struct interned stacks[INTERNER_BATCH] = { 0 };
	uint32_t ids[INTERNER_BATCH];

	for (size_t i = 0; i < count; frames += samples[i++].depth)
		stacks[i] = (struct interned){ frames, samples[i].depth * sizeof(*frames) };
	interner_add_batch(&profile->stacks, stacks, count, ids);
	for (size_t i = 0; i < count; i++) {
		uint32_t entry = add_entry(profile, samples[i].thread, ids[i]);

		amount_add(&profile->entries.items[entry].amount,
			   (struct amount){ 1, samples[i].weight });
		if (profile->keeps_timeline)
			timeline_add(&profile->timeline,
				     samples[i].time_ns - profile->totals.first_ns, entry,
				     samples[i].weight);
	}
	profile->waiting.count = profile->waiting_frames.count = 0;
}

static int profile_sample(struct sink *sink, const struct sample *sample)
{
	struct profile *profile = profile_of(sink);
	struct profile_thread origin = { sample->process, sample->tid, sample->thread_name,
					 sample->green_thread.label };
	struct waiting_sample waiting = {
		.thread = interner_add(&profile->threads, &origin, sizeof(origin)),
		.depth = sample->depth ? sample->depth : 1,
		.weight = totals_add(&profile->totals, profile->catalog, sample).weight,
		.time_ns = sample->time_ns,
	};

	vec_push(&profile->waiting, waiting);
	vec_append(&profile->waiting_frames, sample->frames, sample->depth);
	if (!sample->depth)
		vec_push(&profile->waiting_frames,
			 catalog_add_marker(profile->catalog,
					    totals_empty_stack_name(&profile->totals)));
	if (profile->waiting.count == INTERNER_BATCH ||
	    profile->waiting_frames.count > MOST_WAITING_FRAMES)
		profile_settle(profile);
	return 0;
}

static int profile_end(struct sink *sink)
{
	profile_settle(profile_of(sink));
	return 0;
}

static int profile_loss(struct sink *sink, const struct loss *loss)
{
	profile_of(sink)->totals.lost += loss->count;
	return 0;
}

void profile_init(struct profile *profile, struct catalog *catalog)
{
	*profile = (struct profile){ .catalog = catalog };
	profile->sink = (struct sink){
		.begin = profile_begin,
		.sample = profile_sample,
		.loss = profile_loss,
		.end = profile_end,
		.destroy = sink_leave,
	};
}

void profile_deinit(struct profile *profile)
{
	totals_deinit(&profile->totals);
	vec_free(&profile->entries);
	interner_free(&profile->threads);
	interner_free(&profile->stacks);
	timeline_free(&profile->timeline);
	vec_free(&profile->waiting);
	vec_free(&profile->waiting_frames);
	vec_free(&profile->first_entries);
	intmap_free(&profile->later_entries);
}

struct weighed_stack *profile_weigh_stacks(const struct profile *profile)
{
	struct weighed_stack *stacks = xcalloc(profile_stack_count(profile), sizeof(*stacks));

	vec_for_each(entry, &profile->entries) {
		stacks[entry->stack].stack = profile_stack(profile, entry->stack);
		stacks[entry->stack].weight += entry->amount.weight;
	}
	return stacks;
}

struct sample profile_entry_sample(const struct profile *profile, const struct profile_entry *entry)
{
	const struct profile_thread *thread = profile_thread(profile, entry->thread);
	struct stack stack = profile_stack(profile, entry->stack);

	return (struct sample){
		.process = thread->process,
		.tid = thread->tid,
		.thread_name = thread->name,
		.green_thread.label = thread->green_label,
		.depth = stack.depth,
		.frames = stack.frames,
	};
}
