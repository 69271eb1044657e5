#include "user/capture/runtimes.h"

#include <bpf/bpf.h>
#include <sys/param.h>

static const struct runtime *const known[RUNTIME_KIND_COUNT] = {
	[RUNTIME_HASKELL] = &haskell_runtime,
	[RUNTIME_PYTHON] = &python_runtime,
};

void runtimes_deinit(struct runtimes *runtimes)
{
	for (size_t i = 0; i < RUNTIME_KIND_COUNT; i++)
		if (runtimes->states[i])
			known[i]->destroy_state(runtimes->states[i]);
	vec_free(&runtimes->splice.parts);
	vec_free(&runtimes->splice.frames);
	vec_free(&runtimes->splice.text);
}

void runtimes_recognise(struct binary *binary)
{
	for (size_t i = 0; i < RUNTIME_KIND_COUNT && binary->table.cells && !binary->runtime; i++)
		if (known[i] && (binary->runtime_facts = known[i]->recognise(binary)))
			binary->runtime = known[i];
}

static void publish_for_later_runs(const struct unwind_table *code,
				   struct runtime_settings settings, int settings_map)
{
	uint64_t executable = executable_identity(code->start, code->end);

	settings.bias = -code->end;
	bpf_map_update_elem(settings_map, &executable, &settings, BPF_ANY);
}

bool runtimes_publish(const struct tracked_process *process, int settings_map)
{
	uint64_t program = program_identity(process->identity, process->pid);

	vec_for_each(mapping, &process->mappings) {
		const struct binary *binary = mapping->file->binary;
		const struct runtime *runtime = binary ? binary->runtime : NULL;

		if (!runtime || !runtime->configure)
			continue;

		struct runtime_settings settings = { runtime->kind, .bias = mapping->file->bias };

		runtime->configure(binary, &settings);
		if (process->executable && !strcmp(process->executable, binary->path))
			publish_for_later_runs(&binary->table, settings, settings_map);
		return !bpf_map_update_elem(settings_map, &program, &settings, BPF_ANY);
	}
	return false;
}

void runtimes_begin_sample(struct runtimes *runtimes)
{
	runtimes->walked = RUNTIME_NONE;
	runtimes->splice.parts.count = 0;
}

void runtimes_add_record(struct runtimes *runtimes, const struct runtime_record *record,
			 size_t size)
{
	runtimes->walked = record->kind;
	runtimes->splice.runtime_status = record->status;
	vec_push(&runtimes->splice.parts,
		 (struct runtime_part){ record->part,
					cursor_over(record + 1, size - sizeof(*record)) });
}

struct raw_frame splice_name(struct splice *splice, enum frame_kind kind, const char *name,
			     const char *file)
{
	struct raw_frame frame = { .address = splice->text.count, .kind = RAW_NAMED };

	put_byte(&splice->text, kind);
	put_bytes(&splice->text, name, strlen(name) + 1);
	put_bytes(&splice->text, file, strlen(file) + 1);
	return frame;
}

void runtimes_splice(struct runtimes *runtimes, const struct runtime *seen, raw_frame_vec *frames,
		     size_t first_user, size_t max_depth)
{
	const struct runtime *runtime = runtimes->walked ? known[runtimes->walked] : seen;
	struct splice *splice = &runtimes->splice;
	struct raw_sample *sample = splice->sample;

	splice->native_count = frames->count - first_user;
	splice->native = splice->native_count ? frames->items + first_user : NULL;
	splice->frames.count = splice->text.count = 0;
	runtime->splice(&runtimes->states[runtime->kind], splice);
	if (splice->frames.count > max_depth)
		sample->status = WALK_TOO_DEEP;
	frames->count = first_user;
	vec_append(frames, splice->frames.items, MIN(splice->frames.count, max_depth));
	sample->depth = frames->count;
	while (splice->text.count % sizeof(struct raw_frame))
		put_byte(&splice->text, 0);
	sample->text_size = splice->text.count;
	vec_append(frames, splice->text.items, splice->text.count / sizeof(struct raw_frame));
}
