/* The container: a header that declares event types, then events. It knows none of their meaning.
 */
#pragma once

#include "user/base/cursor.h"
#include "user/base/idmap.h"
#include "user/eventlog/wire.h"

struct event {
	uint16_t type;
	uint64_t time;
	struct cursor payload;
};

struct framing {
	bool has_begun;
	idmap sizes; /* The declared size of each type, plus one. */
};

/*
 * These two return 1 and step over what they took, 0 if more bytes are needed, or -1. The header
 * is taken bit by bit, so `bytes` may advance even when more are needed.
 */
int framing_take_header(struct framing *framing, struct cursor *bytes);
int framing_take_event(const struct framing *framing, struct cursor *bytes, struct event *ret);

/* Fails with what `bytes`, the start of a file that is no eventlog, seem to be instead. */
int framing_reject(struct cursor bytes);

/* The tag of a message from a stack profiler, or 0 for any other event. */
static inline unsigned int event_message_tag(const struct event *event)
{
	struct cursor payload = event->payload;
	unsigned int tag = event->type == EVENT_MESSAGE ? cursor_be16(&payload) : 0;

	return tag >= MESSAGE_LAST_CHUNK && tag <= MESSAGE_LOCATION ? tag : 0;
}

/* Whether its meaning depends on the events before it in time. */
static inline bool event_needs_order(const struct event *event)
{
	return event_message_tag(event) || event->type == EVENT_COST_CENTRE_SAMPLE;
}
