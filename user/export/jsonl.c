#include "user/base/text.h"
#include "user/export/formats.h"
#include "user/model/names.h"

enum {
	LONGEST_KEPT_TEXT = 16 << 10, /* Any number of frames may share one long name. */
	LONGEST_WHOLE_LINE = 4 << 20, /* A longer one is written in parts. */
	CACHE_LINE = 64,
};

struct span {
	size_t start;
	size_t size; /* 0 if the frame's text is not kept. */
};

struct jsonl {
	struct sink sink;
	const struct catalog *catalog;
	struct outfile *file;
	uint64_t period_ns;
	uint64_t lost; /* Since the last line. */
	/* Each frame is formatted once. */
	byte_vec texts;
	VEC(struct span) frame_texts;
};

static struct jsonl *jsonl_of(struct sink *sink)
{
	return container_of(sink, struct jsonl, sink);
}

static void put_number(byte_vec *out, const char *key, uint64_t value)
{
	put_string(out, key);
	put_decimal(out, value);
}

static void put_name(struct jsonl *self, const char *key, string_id id)
{
	put_string(&self->file->buffer, key);
	put_json_bytes(&self->file->buffer, catalog_string(self->catalog, id),
		       catalog_string_size(self->catalog, id));
}

static void put_name_if_known(struct jsonl *self, const char *key, string_id id)
{
	if (id)
		put_name(self, key, id);
}

static void format_frame(struct jsonl *self, frame_id id)
{
	const struct frame *frame = catalog_frame(self->catalog, id);
	const struct module *module = catalog_module(self->catalog, frame->module);
	byte_vec *out = &self->file->buffer;

	put_name(self, "{\"name\":", frame->name);
	put_name_if_known(self, ",\"file\":", frame->file);
	if (frame->line)
		put_number(out, ",\"line\":", frame->line);
	if (frame->column)
		put_number(out, ",\"column\":", frame->column);
	put_format(out, ",\"kind\":\"%s\"", frame_kind_name(frame->kind));
	put_name_if_known(self, ",\"module\":", module->path);
	put_name_if_known(self, ",\"build_id\":", module->build_id);
	if (frame->module)
		put_number(out, ",\"address\":", frame->address);
	put_string(out, frame->inlined ? ",\"inlined\":true}" : "}");
}

static void put_frame(struct jsonl *self, frame_id id)
{
	struct span *text = &self->frame_texts.items[id];
	byte_vec *out = &self->file->buffer;
	size_t start = out->count;

	if (text->size) {
		put_bytes(out, self->texts.items + text->start, text->size);
		return;
	}
	format_frame(self, id);
	if (out->count - start > LONGEST_KEPT_TEXT)
		return;
	*text = (struct span){ self->texts.count, out->count - start };
	put_bytes(&self->texts, out->items + start, text->size);
}

static int put_frames(struct jsonl *self, const struct sample *sample)
{
	byte_vec *out = &self->file->buffer;

	/* The texts of a large program outgrow the CPU's caches, so all are asked for at once. */
	for (uint32_t i = 0; i < sample->depth; i++) {
		struct span text = *vec_slot(&self->frame_texts, sample->frames[i]);

		for (size_t at = 0; at < text.size; at += CACHE_LINE)
			__builtin_prefetch(self->texts.items + text.start + at);
	}
	for (uint32_t i = 0; i < sample->depth; i++) {
		if (i)
			put_byte(out, ',');
		put_frame(self, sample->frames[i]);
		if (out->count > LONGEST_WHOLE_LINE && outfile_flush(self->file))
			return -1;
	}
	return 0;
}

static int jsonl_sample(struct sink *sink, const struct sample *sample)
{
	struct jsonl *self = jsonl_of(sink);
	const struct process *process = catalog_process(self->catalog, sample->process);
	uint64_t weight_ns = sample->weight_ns ? sample->weight_ns : self->period_ns;
	byte_vec *out = &self->file->buffer;

	put_number(out, "{\"time_ns\":", sample->time_ns);
	put_number(out, ",\"pid\":", process->pid);
	put_number(out, ",\"tid\":", sample->tid);
	put_number(out, ",\"cpu\":", sample->cpu);
	put_name(self, ",\"comm\":", sample->thread_name ? sample->thread_name : process->name);
	put_name(self, ",\"process\":", process->name);
	put_name_if_known(self, ",\"executable\":", process->executable);
	put_name_if_known(self, ",\"cgroup\":", process->cgroup);
	put_name_if_known(self, ",\"container\":", process->container);
	if (weight_ns)
		put_number(out, ",\"weight_ns\":", weight_ns);
	if (sample->green_thread.id) {
		put_number(out, ",\"green_thread\":", sample->green_thread.id);
		put_name_if_known(self, ",\"green_label\":", sample->green_thread.label);
		put_number(out, ",\"capability\":", sample->green_thread.capability);
	}
	if (self->lost)
		put_number(out, ",\"lost_before\":", self->lost);
	self->lost = 0;
	put_string(out, ",\"frames\":[");
	if (put_frames(self, sample))
		return -1;
	put_string(out, "]}\n");
	return outfile_drain(self->file);
}

static int jsonl_begin(struct sink *sink, const struct stream_info *info)
{
	jsonl_of(sink)->period_ns = info->period_ns;
	return 0;
}

static int jsonl_loss(struct sink *sink, const struct loss *loss)
{
	jsonl_of(sink)->lost += loss->count;
	return 0;
}

static int jsonl_flush(struct sink *sink)
{
	return outfile_flush(jsonl_of(sink)->file);
}

static int jsonl_forget(struct sink *sink)
{
	vec_free(&jsonl_of(sink)->texts);
	vec_free(&jsonl_of(sink)->frame_texts);
	return 0;
}

static int jsonl_end(struct sink *sink)
{
	return outfile_commit(jsonl_of(sink)->file);
}

static void jsonl_destroy(struct sink *sink)
{
	jsonl_forget(sink);
	outfile_close(jsonl_of(sink)->file);
	free(jsonl_of(sink));
}

struct sink *jsonl_writer_create(struct catalog *catalog, struct outfile *file)
{
	struct jsonl *self = xcalloc(1, sizeof(*self));

	self->sink = (struct sink){
		.begin = jsonl_begin,
		.sample = jsonl_sample,
		.loss = jsonl_loss,
		.flush = jsonl_flush,
		.forget = jsonl_forget,
		.end = jsonl_end,
		.destroy = jsonl_destroy,
	};
	self->catalog = catalog;
	self->file = file;
	return &self->sink;
}
