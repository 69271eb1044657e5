/* The decoder's part that reads the events whose order does not matter. */
#include <sys/param.h>

#include "user/base/clock.h"
#include "user/eventlog/decoder.h"

#define STOP_FRAME_CLOSURE_TYPE "36"

static void note_clock(struct decoder *decoder, struct cursor payload, uint64_t time)
{
	cursor_be32(&payload);

	uint64_t unix_ns = cursor_be64(&payload) * NS_PER_SECOND;

	unix_ns += cursor_be32(&payload);
	if (payload.failed || decoder->has_clock || unix_ns > INT64_MAX)
		return;
	decoder->has_clock = true;
	decoder->info.start_ns = unix_ns - MIN(time, unix_ns);
}

static void note_arguments(struct decoder *decoder, struct cursor payload)
{
	if (decoder->arguments.count)
		return;
	for (cursor_be32(&payload); cursor_left(&payload);) {
		string_id word = catalog_add_string(decoder->catalog, cursor_string(&payload));

		vec_push(&decoder->arguments, catalog_string(decoder->catalog, word));
	}
}

static void note_provenance(struct decoder *decoder, struct cursor payload, unsigned int kind)
{
	struct provenance provenance = { .table_name = "" };
	uint64_t id = kind == ENTRY_IPE ? cursor_be64(&payload) : cursor_be32(&payload);

	if (kind == ENTRY_IPE) {
		provenance.table_name = cursor_string(&payload);
		if (!strcmp(cursor_string(&payload), STOP_FRAME_CLOSURE_TYPE))
			dialect_observe_stop_frame(&decoder->evidence, id);
		cursor_string(&payload);
	}
	provenance.label = cursor_string(&payload);
	provenance.module = cursor_string(&payload);
	provenance.span = cursor_string(&payload);
	if (payload.failed)
		decoder->malformed++;
	else
		dictionary_define_provenance(&decoder->dictionary, kind, id, &provenance);
}

void decoder_note(struct decoder *decoder, const struct event *event)
{
	struct cursor payload = event->payload;

	switch (event->type) {
	case EVENT_WALL_CLOCK:
		note_clock(decoder, payload, event->time);
		break;
	case EVENT_PROGRAM_ARGUMENTS:
		note_arguments(decoder, payload);
		break;
	case EVENT_PID:
		cursor_be32(&payload);
		decoder->info.pid = cursor_be32(&payload);
		break;
	case EVENT_PROFILE_BEGIN:
		decoder->tick_ns = cursor_be64(&payload);
		break;
	case EVENT_THREAD_LABEL: {
		uint32_t thread = cursor_be32(&payload);

		intmap_put(&decoder->thread_names, thread,
			   catalog_add_bytes(decoder->catalog, payload.at, cursor_left(&payload)) +
				   1);
		break;
	}
	case EVENT_COST_CENTRE:
		note_provenance(decoder, payload, ENTRY_COST_CENTRE);
		break;
	case EVENT_IPE:
		note_provenance(decoder, payload, ENTRY_IPE);
		break;
	default:
		break;
	}
}
