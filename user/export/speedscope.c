/* speedscope's file format: one profile for each thread, the busiest first. */
#include "user/base/text.h"
#include "user/export/formats.h"
#include "user/profile/labels.h"

struct thread_entries {
	uint32_t thread;
	uint64_t weight;
	VEC(const struct profile_entry *) entries;
};

struct speedscope {
	const struct profile *profile;
	struct outfile *file;
	struct labels labels;
};

static int busiest_first(const void *left, const void *right)
{
	const struct thread_entries *a = left;
	const struct thread_entries *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : COMPARE(a->thread, b->thread);
}

static void put_thread_name(byte_vec *out, const struct profile *profile, uint32_t index)
{
	const struct catalog *catalog = profile->catalog;
	const struct profile_thread *thread = profile_thread(profile, index);
	const struct process *process = catalog_process(catalog, thread->process);
	AUTO_FREE char *name = xasprintf(
		"%s [%u] / %s [%u]", catalog_string(catalog, process->name), process->pid,
		catalog_string(catalog, thread->green_label ? thread->green_label : thread->name),
		thread->tid);

	put_json_string(out, name);
}

static int put_thread(struct speedscope *self, const struct thread_entries *thread)
{
	byte_vec *out = &self->file->buffer;

	put_string(out, "{\"type\":\"sampled\",\"name\":");
	put_thread_name(out, self->profile, thread->thread);
	put_format(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%ju,\"samples\":[",
		   totals_weigh_time(&self->profile->totals) ? "nanoseconds" : "none",
		   (uintmax_t)thread->weight);
	vec_for_each(entry, &thread->entries) {
		struct stack stack = profile_stack(self->profile, (*entry)->stack);

		put_string(out, entry == thread->entries.items ? "[" : ",[");
		for (uint32_t i = stack.depth; i--;) {
			put_decimal(out, label_of(&self->labels, stack.frames[i]));
			put_byte(out, i ? ',' : ']');
		}
		if (outfile_drain(self->file))
			return -1;
	}
	put_string(out, "],\"weights\":[");
	vec_for_each(entry, &thread->entries) {
		put_decimal(out, (*entry)->amount.weight);
		put_byte(out, entry == vec_last(&thread->entries) ? ']' : ',');
	}
	put_byte(out, '}');
	return 0;
}

static int put_frames(struct speedscope *self)
{
	const struct catalog *catalog = self->profile->catalog;
	byte_vec *out = &self->file->buffer;

	for (uint32_t label = 0; label < self->labels.examples.count; label++) {
		const struct frame *frame = label_frame(&self->labels, label);

		put_string(out, label ? ",\n{\"name\":" : "{\"name\":");
		put_json_string(out, catalog_string(catalog, frame->name));
		if (frame->file) {
			put_string(out, ",\"file\":");
			put_json_string(out, catalog_string(catalog, frame->file));
		}
		if (frame->line)
			put_format(out, ",\"line\":%u", frame->line);
		put_byte(out, '}');
		if (outfile_drain(self->file))
			return -1;
	}
	return 0;
}

int speedscope_write(const struct profile *profile, struct outfile *file)
{
	struct speedscope self = { profile, file, { profile->catalog, .grain = GRAIN_FUNCTION } };
	uint32_t count = interner_count(&profile->threads);
	AUTO_FREE struct thread_entries *threads = xcalloc(count + 1, sizeof(*threads));
	byte_vec *out = &file->buffer;
	int result = 0;

	vec_for_each(entry, &profile->entries) {
		threads[entry->thread].thread = entry->thread;
		threads[entry->thread].weight += entry->amount.weight;
		vec_push(&threads[entry->thread].entries, entry);
	}
	qsort(threads, count, sizeof(*threads), busiest_first);
	put_string(out,
		   "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
		   "\"exporter\":\"stackprof-bpf@" VERSION "\",\"activeProfileIndex\":0,\"name\":");
	put_json_string(out, profile->totals.title);
	put_string(out, ",\"profiles\":[");
	for (uint32_t i = 0; i < count; i++) {
		put_string(out, i ? ",\n" : "\n");
		result = result ? result : put_thread(&self, &threads[i]);
		vec_free(&threads[i].entries);
	}
	put_string(out, "],\n\"shared\":{\"frames\":[");
	result = result ? result : put_frames(&self);
	put_string(out, "]}}\n");
	labels_free(&self.labels);
	return result;
}
