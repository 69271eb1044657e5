#include "user/eventlog/reader.h"

#include <inttypes.h>
#include <sys/param.h>

#include "user/eventlog/backlog.h"

enum {
	/* A live stream that has not shown its dialect in this many stacks is given up on. */
	STACKS_FOR_EVIDENCE = 100
};

struct eventlog_reader {
	struct reader_options options;
	struct framing framing;
	struct decoder decoder;

	byte_vec input;
	size_t taken;
	uint64_t input_offset; /* Of the buffer's first byte, in the stream. */
	bool has_header;
	bool has_end_marker;
	bool has_ended;
	bool has_begun;

	int file;
	uint64_t file_start;
	struct backlog *backlog; /* NULL while the log is known to be in order. */
	uint64_t call_stacks;
	uint64_t cost_centre_samples;
	uint64_t newest_time;
	uint64_t newest_at_release;
	uint64_t released_until;
	bool is_released;
};

struct eventlog_reader *eventlog_reader_create(struct catalog *catalog,
					       const struct reader_options *options)
{
	struct eventlog_reader *reader = xcalloc(1, sizeof(*reader));

	reader->options = *options;
	reader->file = -1;
	decoder_init(&reader->decoder, catalog, options->ipe_source);
	return reader;
}

void eventlog_reader_destroy(struct eventlog_reader *reader)
{
	if (!reader)
		return;
	backlog_destroy(reader->backlog);
	decoder_deinit(&reader->decoder);
	vec_free(&reader->framing.sizes);
	vec_free(&reader->input);
	free(reader);
}

void eventlog_reader_allow_rereading(struct eventlog_reader *reader, int file, uint64_t start)
{
	reader->file = file;
	reader->file_start = start;
}

byte_vec *eventlog_reader_input(struct eventlog_reader *reader)
{
	byte_vec *input = &reader->input;

	/* One byte after the end marker is enough to tell of all that follow. */
	if (reader->has_end_marker)
		input->count = MIN(input->count, reader->taken + 1);
	if (reader->taken) {
		input->count -= reader->taken;
		memmove(input->items, input->items + reader->taken, input->count);
		reader->input_offset += reader->taken;
		reader->taken = 0;
	}
	return input;
}

void eventlog_reader_end_input(struct eventlog_reader *reader)
{
	reader->has_ended = true;
}

void eventlog_reader_release(struct eventlog_reader *reader)
{
	reader->is_released = reader->newest_at_release != 0;
	reader->released_until = reader->newest_at_release;
	reader->newest_at_release = reader->newest_time;
}

void eventlog_reader_forget(struct eventlog_reader *reader)
{
	decoder_forget(&reader->decoder);
}

static struct cursor untaken(const struct eventlog_reader *reader)
{
	return cursor_from(cursor_over(reader->input.items, reader->input.count), reader->taken);
}

static int read_header(struct eventlog_reader *reader)
{
	struct cursor bytes = untaken(reader);
	int found = framing_take_header(&reader->framing, &bytes);

	reader->taken = reader->input.count - cursor_left(&bytes);
	reader->has_header = found > 0;
	if (found || !reader->has_ended)
		return found < 0 ? -1 : 0;
	if (!reader->framing.has_begun)
		return framing_reject(bytes);
	return fail("it is cut off inside its header, so it holds no samples");
}

static enum read_step begin(struct eventlog_reader *reader)
{
	struct decoder *decoder = &reader->decoder;
	enum dialect dialect = dialect_decide(&decoder->evidence, reader->options.dialect);
	bool has_cost_centres_only = reader->cost_centre_samples && !reader->call_stacks;
	bool reads_cost_centres = reader->options.samples == SAMPLES_ANY
					  ? has_cost_centres_only
					  : reader->options.samples == SAMPLES_COST_CENTRES;

	/* One of our logs that was made from cost centres holds them as stacks. */
	if (decoder->dictionary.is_ours && decoder->info.kind == PROFILE_COST_CENTRE)
		reads_cost_centres = false;
	if (!reader->has_ended && reader->backlog && !reads_cost_centres &&
	    (!reader->call_stacks || (!dialect && reader->call_stacks < STACKS_FOR_EVIDENCE)))
		return READ_NOTHING;
	if (!dialect && !reads_cost_centres &&
	    (decoder->evidence.order_matters || !reader->has_ended))
		return fail(
			"cannot tell which end of its stacks is the root; give --dialect a if "
			"ghc-stack-profiler 0.1 or 0.2 wrote it, or --dialect b for 0.3 and later");
	decoder_begin(decoder, dialect ? dialect : DIALECT_B, reads_cost_centres);
	decoder->tells_forgetting = reader->options.tells_forgetting && !reader->backlog;
	reader->has_begun = true;
	return READ_BEGIN;
}

static enum read_step hold_back(struct eventlog_reader *reader, const struct event *event,
				struct cursor raw)
{
	struct decoder *decoder = &reader->decoder;

	if (decoder_preview(decoder, event))
		return READ_FAILED;
	if (!reader->backlog && decoder->dictionary.is_ours && decoder->has_clock)
		return begin(reader);
	if (!reader->backlog)
		reader->backlog =
			backlog_create(&reader->framing, reader->file, reader->file_start);
	reader->call_stacks += event->tag == MESSAGE_LAST_CHUNK;
	reader->cost_centre_samples += event->type == EVENT_COST_CENTRE_SAMPLE;
	reader->newest_time = MAX(reader->newest_time, MAX(event->time, 1));

	uint64_t offset = reader->input_offset + (uint64_t)(raw.at - reader->input.items);

	return backlog_add(reader->backlog, event->time, raw, offset) ? READ_FAILED : READ_NOTHING;
}

static enum read_step damaged(const struct eventlog_reader *reader)
{
	uint64_t offset = reader->input_offset + reader->taken;

	return fail("it is damaged at byte %" PRIu64 ": %s; 'head -c %" PRIu64
		    "' of the uncompressed log gives the part that can be read",
		    offset, error_message(), offset);
}

static enum read_step read_input(struct eventlog_reader *reader)
{
	struct cursor bytes = untaken(reader);
	enum read_step step = READ_NOTHING;

	while (step == READ_NOTHING && !reader->has_end_marker) {
		struct cursor raw = bytes;
		struct event event;
		int found = framing_take_event(&reader->framing, &bytes, &event);

		if (found <= 0)
			return found ? damaged(reader) : READ_NOTHING;
		raw.end = bytes.at;
		reader->taken += cursor_left(&raw);
		if (event.type == EVENT_END_MARKER)
			reader->has_end_marker = true;
		else if (!event_needs_order(&event))
			decoder_note(&reader->decoder, &event);
		else if (reader->has_begun && !reader->backlog)
			step = decoder_decode(&reader->decoder, &event);
		else
			step = hold_back(reader, &event, raw);
	}
	return step;
}

static enum read_step read_backlog(struct eventlog_reader *reader)
{
	uint64_t until = reader->has_ended ? UINT64_MAX : reader->released_until;
	enum read_step step = READ_NOTHING;

	while (step == READ_NOTHING && reader->backlog) {
		const struct event *event = NULL;
		int found = backlog_take(reader->backlog, until, &event);

		if (found < 0)
			return READ_FAILED;
		if (!found)
			break;
		step = decoder_decode(&reader->decoder, event);
	}
	return step;
}

enum read_step eventlog_reader_next(struct eventlog_reader *reader)
{
	if (!reader->has_header && read_header(reader))
		return READ_FAILED;
	if (!reader->has_header)
		return READ_NOTHING;

	enum read_step step = read_input(reader);

	if (step != READ_NOTHING || !(reader->has_ended || reader->is_released))
		return step;
	step = reader->has_begun ? read_backlog(reader) : begin(reader);
	reader->is_released = step != READ_NOTHING;
	return step == READ_NOTHING && reader->has_ended ? READ_END : step;
}

const struct stream_info *eventlog_reader_info(const struct eventlog_reader *reader)
{
	return &reader->decoder.info;
}

const struct sample *eventlog_reader_sample(const struct eventlog_reader *reader)
{
	return &reader->decoder.sample;
}

const struct loss *eventlog_reader_loss(const struct eventlog_reader *reader)
{
	return &reader->decoder.loss;
}

struct reader_findings eventlog_reader_findings(const struct eventlog_reader *reader)
{
	const struct decoder *decoder = &reader->decoder;
	bool is_ours = decoder->dictionary.is_ours;
	bool reads_stacks = decoder->dialect != DIALECT_UNKNOWN;

	return (struct reader_findings){
		.is_ours = is_ours,
		.is_cut = !reader->has_end_marker && !decoder->has_end,
		.has_trailing_bytes = reader->has_end_marker && reader->taken < reader->input.count,
		.overruled_dialect = reads_stacks && !is_ours && reader->options.dialect &&
				     reader->options.dialect != decoder->dialect,
		.unread_cost_centre_samples = reads_stacks ? reader->cost_centre_samples : 0,
		.unread_call_stacks = reads_stacks ? 0 : reader->call_stacks,
		.malformed = decoder->malformed,
		.undefined_ipe_ids = decoder->dictionary.undefined[ENTRY_IPE].count,
		.other_undefined_ids = decoder_undefined_ids(decoder),
	};
}
