#include "user/profile/profile.h"

static struct profile *profile_of(struct sink *sink)
{
	return container_of(sink, struct profile, sink);
}

static int profile_begin(struct sink *sink, const struct stream_info *info)
{
	totals_begin(&profile_of(sink)->totals, info);
	return 0;
}

static uint32_t add_stack(struct profile *profile, const struct sample *sample)
{
	if (sample->depth)
		return interner_add(&profile->stacks, sample->frames,
				    sample->depth * sizeof(frame_id));

	frame_id marker =
		catalog_add_marker(profile->catalog, totals_empty_stack_name(&profile->totals));

	return interner_add(&profile->stacks, &marker, sizeof(marker));
}

static uint32_t add_entry(struct profile *profile, uint32_t thread, uint32_t stack)
{
	uint64_t key = (uint64_t)thread << 32 | stack;
	uint64_t known = intmap_get(&profile->entry_index, key);

	if (known)
		return (uint32_t)known - 1;
	vec_push(&profile->entries, (struct profile_entry){ .thread = thread, .stack = stack });
	intmap_put(&profile->entry_index, key, profile->entries.count);
	return (uint32_t)profile->entries.count - 1;
}

static uint32_t entry_of(struct profile *profile, const struct sample *sample)
{
	struct profile_thread origin = { sample->process, sample->tid, sample->thread_name,
					 sample->green_thread.label };
	uint32_t thread = interner_add(&profile->threads, &origin, sizeof(origin));
	struct last_entry *last =
		vec_slot(&profile->last_entries, sample->stack_id % STACK_ID_SPAN);
	bool is_known = sample->stack_id && last->stack_id == sample->stack_id;

	if (!is_known || last->thread != thread) {
		uint32_t stack = is_known ? profile->entries.items[last->entry].stack
					  : add_stack(profile, sample);

		*last = (struct last_entry){ sample->stack_id, thread,
					     add_entry(profile, thread, stack) };
	}
	return last->entry;
}

static int profile_sample(struct sink *sink, const struct sample *sample)
{
	struct profile *profile = profile_of(sink);
	uint32_t index = entry_of(profile, sample);
	struct amount amount = totals_add(&profile->totals, profile->catalog, sample);

	amount_add(&profile->entries.items[index].amount, amount);
	if (profile->keeps_timeline)
		timeline_add(&profile->timeline, sample->time_ns - profile->totals.first_ns, index,
			     amount.weight);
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
	intmap_free(&profile->entry_index);
	vec_free(&profile->last_entries);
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
