/* The container: a header that declares event types, then events. It knows no meanings. */
#pragma once

#include "user/base/cursor.h"
#include "user/base/idmap.h"
#include "user/eventlog/wire.h"

struct event {
	uint16_t type;
	uint16_t tag; /* Of a message from a stack profiler; 0 for any other event. */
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

/* Whether its meaning depends on the events before it in time. */
static inline bool event_needs_order(const struct event *event)
{
	return event->tag || event->type == EVENT_COST_CENTRE_SAMPLE;
}
