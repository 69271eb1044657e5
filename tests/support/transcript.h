/* Everything that a reader yields, spelled out with no ids, so that two streams can be compared. */
#pragma once

#include <inttypes.h>

#include "user/eventlog/reader.h"

static inline void transcribe_string(byte_vec *out, const struct catalog *catalog, string_id id)
{
	put_be32(out, (uint32_t)catalog_string_size(catalog, id));
	put_bytes(out, catalog_string(catalog, id), catalog_string_size(catalog, id));
}

static inline void transcribe_frame(byte_vec *out, const struct catalog *catalog, frame_id id)
{
	const struct frame *frame = catalog_frame(catalog, id);
	const struct module *module = catalog_module(catalog, frame->module);
	const string_id strings[] = { frame->name, frame->file, module->path, module->build_id,
				      module->content_hash };
	const uint64_t numbers[] = { frame->address, frame->line,   frame->column, frame->kind,
				     frame->inlined, module->start, module->end,   module->offset };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		transcribe_string(out, catalog, strings[i]);
	put_bytes(out, numbers, sizeof(numbers));
}

static inline void transcribe_sample(byte_vec *out, const struct catalog *catalog,
				     const struct sample *sample)
{
	const struct process *process = catalog_process(catalog, sample->process);
	const string_id strings[] = { sample->thread_name, sample->green_thread.label,
				      process->name,	   process->executable,
				      process->cgroup,	   process->container };
	const uint64_t numbers[] = { sample->time_ns,
				     sample->weight_ns,
				     process->pid,
				     sample->tid,
				     sample->cpu,
				     sample->green_thread.id,
				     sample->green_thread.capability,
				     sample->depth };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		transcribe_string(out, catalog, strings[i]);
	put_bytes(out, numbers, sizeof(numbers));
	for (uint32_t i = 0; i < sample->depth; i++)
		transcribe_frame(out, catalog, sample->frames[i]);
}

static inline void transcribe_info(byte_vec *out, const struct stream_info *info)
{
	put_format(out, "%d %" PRIu64 " %" PRIu64 " %u %s", info->kind, info->period_ns,
		   info->start_ns, info->pid, info->host);
	for (const char *const *word = info->arguments; *word; word++)
		put_bytes(out, *word, strlen(*word) + 1);
}

static inline void transcribe_loss(byte_vec *out, const struct loss *loss)
{
	put_format(out, "%" PRIu64 " %" PRIu64 " %u %s", loss->time_ns, loss->count, loss->cpu,
		   loss->why);
}

struct transcript {
	byte_vec text;
	size_t samples;
	bool has_failed;
	struct reader_findings findings;
};

/* Feeds a reader `piece` bytes at a time. */
static inline struct transcript transcribe_log(const uint8_t *bytes, size_t size, size_t piece,
					       enum dialect dialect)
{
	CLEANUP(catalog_deinit) struct catalog catalog;
	struct transcript result = { 0 };
	enum read_step step;

	catalog_init(&catalog);

	struct eventlog_reader *reader =
		eventlog_reader_create(&catalog, &(struct reader_options){ .dialect = dialect });

	while ((step = eventlog_reader_next(reader)) != READ_END && step != READ_FAILED) {
		size_t taken = piece < size ? piece : size;

		if (step == READ_BEGIN) {
			transcribe_info(&result.text, eventlog_reader_info(reader));
		} else if (step == READ_SAMPLE) {
			transcribe_sample(&result.text, &catalog, eventlog_reader_sample(reader));
			result.samples++;
		} else if (step == READ_LOSS) {
			transcribe_loss(&result.text, eventlog_reader_loss(reader));
		} else if (taken) {
			put_bytes(eventlog_reader_input(reader), bytes, taken);
			bytes += taken;
			size -= taken;
		} else {
			eventlog_reader_end_input(reader);
		}
	}
	result.has_failed = step == READ_FAILED;
	result.findings = eventlog_reader_findings(reader);
	eventlog_reader_destroy(reader);
	return result;
}

static inline bool starts_with_bytes(const byte_vec *whole, const byte_vec *start)
{
	return whole->count >= start->count &&
	       (!start->count || !memcmp(whole->items, start->items, start->count));
}
