#include "user/capture/runtimes.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "user/capture/runtime_walker.h"

static const struct runtime *const known[RUNTIME_KIND_COUNT] = {
	[RUNTIME_HASKELL] = &haskell_runtime,
	[RUNTIME_PYTHON] = &python_runtime,
};

void runtimes_deinit(struct runtimes *runtimes)
{
	for (size_t i = 0; i < RUNTIME_KIND_COUNT; i++)
		if (runtimes->states[i])
			known[i]->destroy_state(runtimes->states[i]);
	vec_free(&runtimes->outside_records);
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

static int open_command(const char *command)
{
	AUTO_FREE char *folders = xstrdup(getenv("PATH") ?: "");
	int fd = -1;

	if (strchr(command, '/'))
		return open_regular_file(command);
	for (char *rest = folders; rest && fd < 0;) {
		AUTO_FREE char *path = xasprintf("%s/%s", strsep(&rest, ":"), command);

		fd = open_regular_file(path);
	}
	return fd;
}

bool runtimes_are_likely_in(const char *command)
{
	AUTO_CLOSE int fd = open_command(command);
	char first_line[128] = "";
	bool is_likely = false;

	if (fd < 0 || pread(fd, first_line, sizeof(first_line) - 1, 0) < 0)
		return false;
	first_line[strcspn(first_line, "\n")] = 0;

	struct image *image = image_open(fd);

	for (size_t i = 0; i < RUNTIME_KIND_COUNT && !is_likely; i++)
		is_likely = known[i] && known[i]->is_likely(command, image, first_line);
	image_unref(image);
	return is_likely;
}

static void publish_for_later_runs(const struct unwind_table *code,
				   struct runtime_settings settings, int settings_map)
{
	uint64_t executable = executable_identity(code->start, code->end);

	settings.bias = -code->end;
	bpf_map_update_elem(settings_map, &executable, &settings, BPF_ANY);
}

/* The mapping of the runtime that needs settings, else that of any runtime, else NULL. */
static const struct mapped_file *find_runtime(const struct tracked_process *process,
					      struct runtime_settings *settings)
{
	const struct mapped_file *found = NULL;

	vec_for_each(mapping, &process->mappings) {
		const struct binary *binary = mapping->file->binary;

		if (!binary || !binary->runtime)
			continue;
		found = mapping->file;
		*settings = (struct runtime_settings){ binary->runtime->kind, .bias = found->bias };
		if (binary->runtime->configure) {
			binary->runtime->configure(binary, settings);
			break;
		}
	}
	return found;
}

bool runtimes_publish(const struct tracked_process *process, struct runtime_loader *loader)
{
	uint64_t program = program_identity(process->identity, process->pid);
	struct runtime_settings settings;
	const struct mapped_file *file = find_runtime(process, &settings);
	int map = file ? runtime_loader_load(loader) : -1;

	if (map < 0 || !file->binary->runtime->configure)
		return false;
	if (process->executable && !strcmp(process->executable, file->path))
		publish_for_later_runs(&file->binary->table, settings, map);
	return !bpf_map_update_elem(map, &program, &settings, BPF_ANY);
}

void runtimes_begin_sample(struct runtimes *runtimes)
{
	runtimes->walked = RUNTIME_NONE;
	runtimes->splice.parts.count = 0;
}

void runtimes_add_record(struct runtimes *runtimes, const struct runtime_record *record)
{
	runtimes->walked = record->kind;
	runtimes->splice.runtime_status = record->status;
	vec_push(&runtimes->splice.parts,
		 (struct runtime_part){ record->part, cursor_over(record + 1, record->size) });
}

void runtimes_walk_outside(struct runtimes *runtimes, const struct tracked_process *process,
			   const struct runtime_task *task, size_t max_depth)
{
	byte_vec *records = &runtimes->outside_records;
	struct runtime_settings settings = { .kind = RUNTIME_HASKELL };

	records->count = 0;
	if (task->is_in_runtime_code || find_runtime(process, &settings))
		runtime_walker_run(task, &settings, max_depth, records);
	for (size_t at = 0; at < records->count;) {
		const struct runtime_record *record = (const void *)(records->items + at);

		runtimes_add_record(runtimes, record);
		at += sizeof(*record) + roundup(record->size, sizeof(uint64_t));
	}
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
