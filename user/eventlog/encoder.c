#include "user/eventlog/encoder.h"

#include <sys/param.h>

#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/eventlog/carrier.h"
#include "user/model/names.h"

enum {
	PROCESS_CAPSET = 0,
	CLOCK_CAPSET = 1,
	CAPSET_KIND_PROCESS = 2,
	CAPSET_KIND_CLOCK = 3,
	NO_CAPABILITY = 0xffff,
	EVENT_HEAD_SIZE = 10,
	MOST_KNOWN_THREADS = 16384,
};

static const struct {
	enum event_type type;
	uint16_t size;
	const char *description;
} declared_types[] = {
	{ EVENT_BLOCK, 14, "Block marker" },
	{ EVENT_CAPSET_CREATE, 6, "Create capability set" },
	{ EVENT_RUNTIME_ID, VARIABLE_SIZE, "Name and version of the writer" },
	{ EVENT_PROGRAM_ARGUMENTS, VARIABLE_SIZE, "Program arguments" },
	{ EVENT_PID, 8, "Process ID" },
	{ EVENT_WALL_CLOCK, 16, "Wall clock time" },
	{ EVENT_THREAD_LABEL, VARIABLE_SIZE, "Thread label" },
	{ EVENT_PROFILE_BEGIN, 8, "Start of a time profile" },
	{ EVENT_MESSAGE, VARIABLE_SIZE, "User binary message" },
};

void eventlog_encoder_init(struct eventlog_encoder *encoder, const struct catalog *catalog,
			   byte_vec *out)
{
	*encoder = (struct eventlog_encoder){
		.catalog = catalog,
		.out = out,
		.chunk_entries = MAX_MESSAGE_BODY / LONG_ENTRY_SIZE,
	};
}

void eventlog_encoder_forget(struct eventlog_encoder *encoder)
{
	vec_free(&encoder->strings);
	vec_free(&encoder->modules);
	vec_free(&encoder->frame_names);
	intmap_free(&encoder->processes);
	intmap_free(&encoder->threads);
	encoder->has_forgotten = true;
}

static void advance_clock(struct eventlog_encoder *encoder, uint64_t time_ns)
{
	if (time_ns > encoder->start_ns)
		encoder->now = MAX(encoder->now, time_ns - encoder->start_ns);
}

static void open_event(struct eventlog_encoder *encoder, enum event_type type)
{
	byte_vec *out = encoder->out;

	if (!encoder->in_block) {
		encoder->in_block = true;
		encoder->block_offset = out->count;
		put_be16(out, EVENT_BLOCK);
		put_be64(out, encoder->now);
		put_be32(out, 0);
		put_be64(out, 0);
		put_be16(out, NO_CAPABILITY);
	}
	put_be16(out, type);
	put_be64(out, encoder->now);
}

void eventlog_encode_pause(struct eventlog_encoder *encoder)
{
	if (!encoder->in_block)
		return;

	uint8_t *marker = encoder->out->items + encoder->block_offset + EVENT_HEAD_SIZE;

	store_be32(marker, (uint32_t)(encoder->out->count - encoder->block_offset));
	store_be64(marker + 4, encoder->now);
	encoder->in_block = false;
}

/* Leaves room for a length, and returns where the bytes that it counts will start. */
static size_t open_length(byte_vec *out)
{
	put_be16(out, 0);
	return out->count;
}

static void close_length(byte_vec *out, size_t start)
{
	store_be16(out->items + start - 2, (uint16_t)(out->count - start));
}

/* Cuts the valid UTF-8 at the end of `out` so that the payload at `start` has at most `size`. */
static void cut_text(byte_vec *out, size_t start, size_t size)
{
	if (out->count - start <= size)
		return;
	out->count = start + size;
	while (utf8_is_continuation(out->items[out->count]))
		out->count--;
}

static size_t open_message(struct eventlog_encoder *encoder, enum message_tag tag)
{
	open_event(encoder, EVENT_MESSAGE);

	size_t start = open_length(encoder->out);

	put_be16(encoder->out, tag);
	return start;
}

static size_t open_carrier(struct eventlog_encoder *encoder, const char *kind)
{
	size_t start = open_message(encoder, MESSAGE_STRING);

	put_be64(encoder->out, CARRIER_ID);
	open_length(encoder->out);
	put_string(encoder->out, kind);
	return start;
}

static void close_carrier(byte_vec *out, size_t start)
{
	close_length(out, start + MESSAGE_HEAD_SIZE);
	close_length(out, start);
}

static void put_catalog_string(struct eventlog_encoder *encoder, const char *key, string_id id)
{
	carrier_put_bytes(encoder->out, key, catalog_string(encoder->catalog, id),
			  catalog_string_size(encoder->catalog, id));
}

static void put_text_event(struct eventlog_encoder *encoder, enum event_type type, uint32_t owner,
			   const char *text)
{
	open_event(encoder, type);

	size_t start = open_length(encoder->out);

	put_be32(encoder->out, owner);
	put_escaped(encoder->out, TEXT_UTF8, text);
	cut_text(encoder->out, start, MAX_PAYLOAD);
	close_length(encoder->out, start);
}

static void put_header(byte_vec *out)
{
	put_string(out, HEADER_BEGIN);
	for (size_t i = 0; i < ARRAY_SIZE(declared_types); i++) {
		put_bytes(out, TYPE_BEGIN, sizeof(TYPE_BEGIN));
		put_be16(out, declared_types[i].type);
		put_be16(out, declared_types[i].size);
		put_be32(out, (uint32_t)strlen(declared_types[i].description));
		put_string(out, declared_types[i].description);
		put_be32(out, 0);
		put_bytes(out, TYPE_END, sizeof(TYPE_END));
	}
	put_string(out, HEADER_END);
}

static void put_capset(struct eventlog_encoder *encoder, uint32_t capset, uint16_t kind)
{
	open_event(encoder, EVENT_CAPSET_CREATE);
	put_be32(encoder->out, capset);
	put_be16(encoder->out, kind);
}

static void put_arguments(struct eventlog_encoder *encoder, const char *const *arguments)
{
	byte_vec *out = encoder->out;

	open_event(encoder, EVENT_PROGRAM_ARGUMENTS);

	size_t start = open_length(out);

	put_be32(out, PROCESS_CAPSET);
	for (; *arguments && out->count - start < MAX_PAYLOAD; arguments++) {
		put_escaped(out, TEXT_UTF8, *arguments);
		cut_text(out, start, MAX_PAYLOAD - 1);
		put_byte(out, 0);
	}
	close_length(out, start);
}

void eventlog_encode_begin(struct eventlog_encoder *encoder, const struct stream_info *info)
{
	byte_vec *out = encoder->out;

	encoder->start_ns = info->start_ns;
	put_header(out);
	open_event(encoder, EVENT_WALL_CLOCK);
	put_be32(out, CLOCK_CAPSET);
	put_be64(out, info->start_ns / NS_PER_SECOND);
	put_be32(out, (uint32_t)(info->start_ns % NS_PER_SECOND));
	put_capset(encoder, PROCESS_CAPSET, CAPSET_KIND_PROCESS);
	put_capset(encoder, CLOCK_CAPSET, CAPSET_KIND_CLOCK);
	put_text_event(encoder, EVENT_RUNTIME_ID, PROCESS_CAPSET, "stackprof-bpf-" VERSION);
	if (info->arguments && *info->arguments)
		put_arguments(encoder, info->arguments);
	if (info->pid) {
		open_event(encoder, EVENT_PID);
		put_be32(out, PROCESS_CAPSET);
		put_be32(out, info->pid);
	}
	if (info->period_ns) {
		open_event(encoder, EVENT_PROFILE_BEGIN);
		put_be64(out, info->period_ns);
	}

	size_t start = open_carrier(encoder, "stream");

	carrier_put_number(out, "v", STREAM_VERSION);
	carrier_put_string(out, "order", "root-first");
	carrier_put_string(out, "kind", profile_kind_name(info->kind));
	carrier_put_number(out, "period_ns", info->period_ns);
	carrier_put_string(out, "host", info->host);
	close_carrier(out, start);
}

/* For a string that a message cannot hold as it is: too long, or not UTF-8. */
static void put_exact_bytes(struct eventlog_encoder *encoder, string_id id)
{
	const char *bytes = catalog_string(encoder->catalog, id);
	size_t size = catalog_string_size(encoder->catalog, id);

	for (size_t at = 0; at < size; at += CARRIER_MAX_VALUE) {
		size_t start = open_carrier(encoder, "bytes");

		carrier_put_number(encoder->out, "id", id);
		carrier_put_number(encoder->out, "more", size - at > CARRIER_MAX_VALUE);
		carrier_put_bytes(encoder->out, "text", bytes + at, size - at);
		close_carrier(encoder->out, start);
	}
}

static bool mark_new(idmap *defined, uint32_t id)
{
	uint32_t *mark = idmap_at(defined, id);
	bool is_new = !*mark;

	*mark = 1;
	return is_new;
}

static void define_string(struct eventlog_encoder *encoder, string_id id)
{
	if (!mark_new(&encoder->strings, id))
		return;

	byte_vec *out = encoder->out;
	size_t size = catalog_string_size(encoder->catalog, id);
	size_t start = open_message(encoder, MESSAGE_STRING);
	uint16_t code_points = 0;

	put_be64(out, id);

	size_t text = open_length(out);

	put_text(out, TEXT_UTF8, catalog_string(encoder->catalog, id), size);

	bool is_exact = out->count - text == size && size <= MAX_MESSAGE_BODY;

	cut_text(out, start, MAX_PAYLOAD);
	for (size_t i = text; i < out->count; i++)
		code_points += !utf8_is_continuation(out->items[i]);
	store_be16(out->items + text - 2, code_points);
	close_length(out, start);
	if (!is_exact)
		put_exact_bytes(encoder, id);
}

static void define_module(struct eventlog_encoder *encoder, module_id id)
{
	if (!id || !mark_new(&encoder->modules, id))
		return;

	const struct module *module = catalog_module(encoder->catalog, id);
	size_t start = open_carrier(encoder, "map");

	carrier_put_number(encoder->out, "id", id);
	carrier_put_address(encoder->out, "start", module->start);
	carrier_put_address(encoder->out, "end", module->end);
	carrier_put_address(encoder->out, "offset", module->offset);
	put_catalog_string(encoder, "buildid", module->build_id);
	put_catalog_string(encoder, "htlhash", module->content_hash);
	put_catalog_string(encoder, "path", module->path);
	close_carrier(encoder->out, start);
}

static void define_frame(struct eventlog_encoder *encoder, frame_id id)
{
	const struct frame *frame = catalog_frame(encoder->catalog, id);
	byte_vec *out = encoder->out;

	*idmap_at(&encoder->frame_names, id) = frame->name + 1;
	define_string(encoder, frame->name);
	define_string(encoder, frame->file);
	define_module(encoder, frame->module);

	size_t start = open_message(encoder, MESSAGE_LOCATION);

	put_be64(out, id);
	put_be32(out, frame->line);
	put_be32(out, frame->column);
	put_be64(out, frame->file);
	close_length(out, start);

	start = open_carrier(encoder, "frame loc=");
	put_decimal(out, id);
	carrier_put_number(out, "map", frame->module);
	carrier_put_address(out, "addr", frame->address);
	carrier_put_number(out, "inline", frame->inlined);
	if (frame->kind == FRAME_KERNEL)
		carrier_put_number(out, "kernel", 1);
	else if (frame->kind != FRAME_NATIVE)
		carrier_put_string(out, "kind", frame_kind_name(frame->kind));
	close_carrier(out, start);
}

static inline void ensure_frame(struct eventlog_encoder *encoder, frame_id id)
{
	if (__builtin_expect(!*idmap_at(&encoder->frame_names, id), 0))
		define_frame(encoder, id);
}

void eventlog_encode_definitions(struct eventlog_encoder *encoder)
{
	for (frame_id id = 1; id < interner_count(&encoder->catalog->frames); id++)
		ensure_frame(encoder, id);
}

static uint32_t ensure_process(struct eventlog_encoder *encoder, process_id id)
{
	const struct process *process = catalog_process(encoder->catalog, id);

	if (intmap_get(&encoder->processes, process->pid) == id + 1)
		return process->pid;
	intmap_put(&encoder->processes, process->pid, id + 1);

	size_t start = open_carrier(encoder, "proc pid=");

	put_decimal(encoder->out, process->pid);
	put_catalog_string(encoder, "comm", process->name);
	put_catalog_string(encoder, "exe", process->executable);
	put_catalog_string(encoder, "cgroup", process->cgroup);
	put_catalog_string(encoder, "container", process->container);
	close_carrier(encoder->out, start);
	return process->pid;
}

/* Most samples need no carrier: a reader remembers each thread's process and name. */
static void describe_sample(struct eventlog_encoder *encoder, const struct sample *sample)
{
	byte_vec *out = encoder->out;
	uint32_t pid = ensure_process(encoder, sample->process);
	uint64_t identity = (uint64_t)pid << 32 | (sample->thread_name + 1);
	bool is_news = intmap_get(&encoder->threads, sample->tid) != identity;

	if (!is_news && !sample->weight_ns && !sample->green_thread.id)
		return;
	if (is_news)
		put_text_event(encoder, EVENT_THREAD_LABEL, sample->tid,
			       catalog_string(encoder->catalog, sample->thread_name));

	size_t start = open_carrier(encoder, "sample");

	if (is_news) {
		intmap_put(&encoder->threads, sample->tid, identity);
		put_string(out, " pid=");
		put_decimal(out, pid);
		put_catalog_string(encoder, "comm", sample->thread_name);
	}
	carrier_put_number(out, "weight", sample->weight_ns);
	carrier_put_number(out, "green", sample->green_thread.id);
	carrier_put_number(out, "cap", sample->green_thread.capability);
	put_catalog_string(encoder, "label", sample->green_thread.label);
	close_carrier(out, start);
}

/* Writes the frames from `top` - 1 down to `top` - `count`, which is root first. */
static void put_chunk(struct eventlog_encoder *encoder, const struct sample *sample, uint32_t top,
		      uint32_t count)
{
	byte_vec *out = encoder->out;
	size_t start = open_message(encoder, count == top ? MESSAGE_LAST_CHUNK : MESSAGE_CHUNK);
	const uint32_t *names = encoder->frame_names.items;

	put_be32(out, sample->cpu);
	put_be32(out, sample->tid);
	put_be16(out, (uint16_t)count);

	uint8_t *entry = vec_extend(out, (size_t)count * LONG_ENTRY_SIZE);

	for (uint32_t i = 1; i <= count; i++, entry += LONG_ENTRY_SIZE) {
		frame_id id = sample->frames[top - i];

		entry[0] = ENTRY_LOCATED;
		store_be64(entry + 1, names[id] - 1);
		store_be64(entry + 9, id);
	}
	close_length(out, start);
}

void eventlog_encode_sample(struct eventlog_encoder *encoder, const struct sample *sample)
{
	uint32_t top = sample->depth;

	advance_clock(encoder, sample->time_ns);
	/* Threads come and go without the catalog growing. */
	if (encoder->threads.count >= MOST_KNOWN_THREADS)
		eventlog_encoder_forget(encoder);
	if (encoder->has_forgotten)
		close_carrier(encoder->out, open_carrier(encoder, "forget"));
	encoder->has_forgotten = false;
	for (uint32_t i = 0; i < sample->depth; i++)
		ensure_frame(encoder, sample->frames[i]);
	describe_sample(encoder, sample);
	do {
		uint32_t count = MIN(top, encoder->chunk_entries);

		put_chunk(encoder, sample, top, count);
		top -= count;
	} while (top);
	encoder->samples++;
}

void eventlog_encode_loss(struct eventlog_encoder *encoder, const struct loss *loss)
{
	advance_clock(encoder, loss->time_ns);

	size_t start = open_carrier(encoder, "lost");

	put_format(encoder->out, " n=%ju cpu=%u", (uintmax_t)loss->count, loss->cpu);
	carrier_put_string(encoder->out, "why", loss->why);
	close_carrier(encoder->out, start);
	encoder->lost += loss->count;
}

void eventlog_encode_end(struct eventlog_encoder *encoder)
{
	size_t start = open_carrier(encoder, "end");

	put_format(encoder->out, " samples=%ju lost=%ju", (uintmax_t)encoder->samples,
		   (uintmax_t)encoder->lost);
	close_carrier(encoder->out, start);
	eventlog_encode_pause(encoder);
	put_be16(encoder->out, EVENT_END_MARKER);
}
