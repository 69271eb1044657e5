#include "user/eventlog/decoder.h"

#include <sys/param.h>

#include "user/base/text.h"
#include "user/eventlog/carrier.h"

enum {
	DEEPEST_COST_CENTRE_STACK = 255,
	/* What an unfinished stack counts as, beyond its frames. */
	PARTIAL_STACK_COST = 32,
};

void decoder_init(struct decoder *decoder, struct catalog *catalog, struct ipe_source *ipe_source)
{
	*decoder = (struct decoder){ .catalog = catalog, .info.host = "" };
	dictionary_init(&decoder->dictionary, catalog, ipe_source);
}

void decoder_deinit(struct decoder *decoder)
{
	intmap_for_each(entry, &decoder->partial_stacks) {
		struct partial_stack *stack = entry->pointer;

		vec_free(&stack->frames);
		free(stack);
	}
	intmap_free(&decoder->partial_stacks);
	dictionary_deinit(&decoder->dictionary);
	dialect_evidence_free(&decoder->evidence);
	vec_free(&decoder->arguments);
	intmap_free(&decoder->processes);
	intmap_free(&decoder->thread_pids);
	intmap_free(&decoder->thread_names);
	vec_free(&decoder->stack.frames);
	vec_free(&decoder->text);
	vec_free(&decoder->long_string);
}

uint64_t decoder_undefined_ids(const struct decoder *decoder)
{
	const struct intmap *undefined = decoder->dictionary.undefined;

	return decoder->forgotten_undefined_ids + undefined[ENTRY_COST_CENTRE].count +
	       undefined[ENTRY_STRING].count + undefined[ENTRY_LOCATED].count;
}

void decoder_forget(struct decoder *decoder)
{
	struct decoder old = *decoder;

	decoder_deinit(decoder);
	decoder_init(decoder, old.catalog, old.dictionary.ipe_source);
	decoder->info = (struct stream_info){ old.info.kind, old.info.period_ns, old.info.start_ns,
					      old.info.pid, .host = "" };
	decoder->dictionary.is_ours = decoder->tells_forgetting = true;
	decoder->latest_time = old.latest_time;
	decoder->malformed = old.malformed;
	decoder->forgotten_undefined_ids = decoder_undefined_ids(&old);
	decoder_begin(decoder, old.dialect, false);
}

/* Takes the rest of a string message. Its length counts characters, not bytes. */
static struct cursor take_text(struct cursor *payload)
{
	size_t characters = cursor_be16(payload);
	size_t left = cursor_left(payload);
	size_t size = 0;

	for (; characters && size < left; characters--)
		for (size++; size < left && utf8_is_continuation(payload->at[size]);)
			size++;
	if (characters)
		cursor_fail(payload);
	return cursor_split(payload, size);
}

static enum read_step read_string(struct decoder *decoder, const struct event *event,
				  bool is_preview)
{
	struct cursor payload = cursor_from(event->payload, 2);
	uint64_t id = cursor_be64(&payload);
	struct cursor text = take_text(&payload);
	struct cursor record = text;

	if (payload.failed) {
		decoder->malformed += !is_preview;
	} else if (id == CARRIER_ID) {
		if (!is_preview || carrier_take_kind(&record, "stream"))
			return decoder_read_record(decoder, text, event->time);
	} else if (!is_preview || !intmap_get(&decoder->dictionary.strings, id)) {
		dictionary_define_string(&decoder->dictionary, id, text.at, cursor_left(&text));
	}
	return READ_NOTHING;
}

static void read_location(struct decoder *decoder, const struct event *event, bool is_preview)
{
	struct cursor payload = cursor_from(event->payload, 2);
	uint64_t id = cursor_be64(&payload);
	size_t size = cursor_left(&event->payload);
	struct location location = {
		.has_name = is_preview ? size == LOCATION_SIZE_A : decoder->dialect == DIALECT_A,
	};

	location.frame.line = cursor_be32(&payload);
	location.frame.column = cursor_be32(&payload);
	location.name = location.has_name ? cursor_be64(&payload) : 0;
	location.file = cursor_be64(&payload);
	if (payload.failed)
		decoder->malformed += !is_preview;
	else if (!is_preview || !intmap_get(&decoder->dictionary.location_index, id))
		dictionary_define_location(&decoder->dictionary, id, location);
}

int decoder_preview(struct decoder *decoder, const struct event *event)
{
	unsigned int tag = event->tag;

	dialect_observe_message(&decoder->evidence, event);
	if (tag == MESSAGE_LOCATION)
		read_location(decoder, event, true);
	return tag == MESSAGE_STRING && read_string(decoder, event, true) == READ_FAILED ? -1 : 0;
}

void decoder_begin(struct decoder *decoder, enum dialect dialect, bool reads_cost_centres)
{
	struct process process = { .pid = decoder->info.pid };

	if (decoder->arguments.count && !decoder->dictionary.is_ours)
		process.name = catalog_add_string(decoder->catalog,
						  path_base(decoder->arguments.items[0]));
	decoder->only_process = catalog_add_process(decoder->catalog, &process);
	vec_push(&decoder->arguments, NULL);
	decoder->info.arguments = decoder->arguments.items;
	decoder->dialect = reads_cost_centres ? DIALECT_UNKNOWN : dialect;
	/* A clock that turns up later in a live stream must not make time jump. */
	decoder->has_clock = true;
	if (reads_cost_centres) {
		decoder->info.kind = PROFILE_COST_CENTRE;
		decoder->info.period_ns = decoder->tick_ns;
	}
}

uint64_t decoder_unix_time(struct decoder *decoder, uint64_t time)
{
	decoder->latest_time = MAX(decoder->latest_time, MIN(time, INT64_MAX));
	return decoder->info.start_ns + decoder->latest_time;
}

static void use_stack(struct decoder *decoder)
{
	decoder->sample.frames = decoder->stack.frames.items;
	decoder->sample.depth = (uint32_t)decoder->stack.frames.count;
}

static enum read_step read_cost_centres(struct decoder *decoder, const struct event *event)
{
	struct cursor payload = event->payload;
	uint32_t capability = cursor_be32(&payload);

	cursor_be64(&payload);

	unsigned int depth = cursor_u8(&payload);

	if (payload.failed || cursor_left(&payload) < depth * sizeof(uint32_t)) {
		decoder->malformed++;
		return READ_NOTHING;
	}
	decoder->stack.frames.count = 0;
	for (unsigned int i = 0; i < depth; i++)
		vec_push(&decoder->stack.frames,
			 dictionary_frame(&decoder->dictionary, ENTRY_COST_CENTRE,
					  cursor_be32(&payload)));
	if (depth == DEEPEST_COST_CENTRE_STACK)
		vec_push(&decoder->stack.frames,
			 catalog_add_marker(decoder->catalog, TRUNCATED_FRAME_NAME));
	decoder->sample = (struct sample){
		.time_ns = decoder_unix_time(decoder, event->time),
		.process = decoder->only_process,
		.cpu = capability,
	};
	use_stack(decoder);
	return READ_SAMPLE;
}

static inline void append_entries(struct decoder *decoder, struct cursor *chunk, bool is_backwards,
				  struct partial_stack *stack)
{
	size_t count = cursor_be16(chunk);

	if (chunk->failed || cursor_left(chunk) < count * SHORT_ENTRY_SIZE) {
		stack->is_broken = true;
		return;
	}

	frame_id *frames = vec_extend(&stack->frames, count);

	if (count &&
	    !dictionary_decode(&decoder->dictionary, chunk, count, decoder->dialect,
			       is_backwards ? frames + count - 1 : frames, is_backwards ? -1 : 1))
		stack->is_broken = true;
}

static void reverse(frame_id *frames, size_t count)
{
	for (size_t i = 0; i < count / 2; i++) {
		frame_id other = frames[count - 1 - i];

		frames[count - 1 - i] = frames[i];
		frames[i] = other;
	}
}

static process_id process_of(struct decoder *decoder, uint32_t thread)
{
	uint64_t pid = intmap_get(&decoder->thread_pids, thread);
	uint64_t known = intmap_get(&decoder->processes, pid ? pid - 1 : decoder->info.pid);

	if (known)
		return (process_id)known - 1;
	return pid ? catalog_add_process(decoder->catalog,
					 &(struct process){ .pid = (uint32_t)pid - 1 })
		   : decoder->only_process;
}

static enum read_step finish_sample(struct decoder *decoder, uint32_t capability, uint32_t thread)
{
	struct sample *sample = &decoder->sample;

	*sample = decoder->announced;
	if (decoder->announced_pid)
		intmap_put(&decoder->thread_pids, thread, decoder->announced_pid);
	if (sample->thread_name)
		intmap_put(&decoder->thread_names, thread, sample->thread_name + 1);
	decoder->announced = (struct sample){ 0 };
	decoder->announced_pid = 0;

	if (decoder->stack.is_broken) {
		decoder->malformed++;
		return READ_NOTHING;
	}

	uint64_t name = intmap_get(&decoder->thread_names, thread);

	use_stack(decoder);

	sample->time_ns = decoder_unix_time(decoder, decoder->stack.time);
	sample->cpu = capability;
	sample->tid = thread;
	sample->thread_name = name ? (string_id)name - 1 : 0;
	sample->process = process_of(decoder, thread);
	if (!decoder->dictionary.is_ours) {
		sample->green_thread.id = thread;
		sample->green_thread.label = sample->thread_name;
		sample->green_thread.capability = capability;
	}
	return READ_SAMPLE;
}

static enum read_step refuse_depth(void)
{
	return fail(
		"a stack, or the unfinished ones together, passed the limit of %u frames; the log is damaged, or its sampler must cut stacks shorter",
		MAX_STACK_FRAMES);
}

/* Chunks are gathered by thread, since two samplers may write at the same time. */
static enum read_step read_chunk(struct decoder *decoder, const struct event *event, bool is_last)
{
	struct cursor payload = cursor_from(event->payload, 2);
	uint64_t owner = cursor_be64(&payload);
	struct partial_stack *partial = intmap_get_pointer(&decoder->partial_stacks, owner);

	if (!is_last) {
		if (!partial) {
			partial = xcalloc(1, sizeof(*partial));
			partial->time = event->time;
			intmap_put_pointer(&decoder->partial_stacks, owner, partial);
			decoder->partial_frames += PARTIAL_STACK_COST;
		}
		decoder->partial_frames -= partial->frames.count;
		append_entries(decoder, &payload, false, partial);
		decoder->partial_frames += partial->frames.count;
		return decoder->partial_frames > MAX_STACK_FRAMES + PARTIAL_STACK_COST
			       ? refuse_depth()
			       : READ_NOTHING;
	}
	if (partial) {
		decoder->partial_frames -= partial->frames.count + PARTIAL_STACK_COST;
		vec_free(&decoder->stack.frames);
		decoder->stack = *partial;
		free(partial);
		intmap_remove(&decoder->partial_stacks, owner);
		append_entries(decoder, &payload, false, &decoder->stack);
		if (decoder->dialect == DIALECT_B)
			reverse(decoder->stack.frames.items, decoder->stack.frames.count);
	} else {
		decoder->stack.frames.count = 0;
		decoder->stack.time = event->time;
		decoder->stack.is_broken = false;
		append_entries(decoder, &payload, decoder->dialect == DIALECT_B, &decoder->stack);
	}
	if (decoder->stack.frames.count > MAX_STACK_FRAMES)
		return refuse_depth();
	return finish_sample(decoder, (uint32_t)(owner >> 32), (uint32_t)owner);
}

enum read_step decoder_decode(struct decoder *decoder, const struct event *event)
{
	unsigned int tag = event->tag;

	if (decoder->dialect == DIALECT_UNKNOWN)
		return tag ? READ_NOTHING : read_cost_centres(decoder, event);
	if (tag == MESSAGE_CHUNK || tag == MESSAGE_LAST_CHUNK)
		return read_chunk(decoder, event, tag == MESSAGE_LAST_CHUNK);
	if (tag == MESSAGE_LOCATION)
		read_location(decoder, event, false);
	return tag == MESSAGE_STRING ? read_string(decoder, event, false) : READ_NOTHING;
}
