#include "user/eventlog/framing.h"

#include <sys/param.h>

enum {
	IPE_STRINGS = 6
};

/* 1 if `bytes` start with the marker, which is then taken; 0 if they still may; else -1. */
static int take_marker(struct cursor *bytes, const char *marker, size_t size)
{
	size_t present = MIN(size, cursor_left(bytes));

	if (present && memcmp(bytes->at, marker, present) != 0)
		return -1;
	return present == size && cursor_take(bytes, size);
}

int framing_reject(struct cursor bytes)
{
	static const struct {
		const char *start;
		const char *verdict;
	} known[] = {
		{ "PERFILE", "it is a perf.data file; read it with perf report" },
		{ "\x1f\x8b",
		  "it is compressed with gzip; unpack it, or use go tool pprof if it is a "
		  "pprof profile" },
		{ "\177ELF", "it is a program; to profile it, put -- before it" },
		{ "{", "it looks like JSON; only .eventlog and .eventlog.zst files can be read" },
		{ "<", "it looks like HTML or SVG; open it in a browser" },
	};

	if (!cursor_left(&bytes))
		return fail("the input is empty; nothing was recorded into it");
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (take_marker(&bytes, known[i].start, strlen(known[i].start)) > 0)
			return fail("not an eventlog: %s", known[i].verdict);
	return fail("not an eventlog; only .eventlog and .eventlog.zst files can be read");
}

static int damaged_header(void)
{
	return fail("the eventlog's header is damaged");
}

static int take_declaration(struct framing *framing, struct cursor *bytes)
{
	struct cursor rest = *bytes;
	int found = take_marker(&rest, TYPE_BEGIN, sizeof(TYPE_BEGIN));

	if (found <= 0)
		return found ? damaged_header() : 0;

	uint16_t type = cursor_be16(&rest);
	uint16_t size = cursor_be16(&rest);

	/* A description, and room for extensions. */
	for (int field = 0; field < 2; field++) {
		uint32_t length = cursor_be32(&rest);

		if (length > MAX_PAYLOAD)
			return damaged_header();
		cursor_take(&rest, length);
	}
	found = rest.failed ? 0 : take_marker(&rest, TYPE_END, sizeof(TYPE_END));
	if (found <= 0)
		return found ? damaged_header() : 0;
	*idmap_at(&framing->sizes, type) = size + 1U;
	*bytes = rest;
	return 1;
}

int framing_take_header(struct framing *framing, struct cursor *bytes)
{
	if (!framing->has_begun) {
		if (cursor_left(bytes) < strlen(HEADER_BEGIN))
			return 0;
		if (take_marker(bytes, HEADER_BEGIN, strlen(HEADER_BEGIN)) < 0)
			return framing_reject(*bytes);
		framing->has_begun = true;
	}
	for (;;) {
		int found = take_marker(bytes, HEADER_END, strlen(HEADER_END));

		if (found >= 0)
			return found;
		found = take_declaration(framing, bytes);
		if (found <= 0)
			return found;
	}
}

/* Some GHC releases declare one byte more than they write, so the strings say where it ends. */
static size_t ipe_size(struct cursor bytes, size_t declared)
{
	struct cursor fields = cursor_split(&bytes, MIN(declared, cursor_left(&bytes)));
	const uint8_t *start = fields.at;

	cursor_be64(&fields);
	for (int i = 0; i < IPE_STRINGS; i++)
		cursor_string(&fields);
	return fields.failed ? declared : (size_t)(fields.at - start);
}

static uint16_t message_tag(struct cursor payload)
{
	uint16_t tag = cursor_be16(&payload);

	return tag >= MESSAGE_LAST_CHUNK && tag <= MESSAGE_LOCATION ? tag : 0;
}

int framing_take_event(const struct framing *framing, struct cursor *bytes, struct event *ret)
{
	struct cursor rest = *bytes;
	uint16_t type = cursor_be16(&rest);

	if (rest.failed)
		return 0;
	*ret = (struct event){ .type = type };
	if (type != EVENT_END_MARKER) {
		if (type >= framing->sizes.count || !framing->sizes.items[type])
			return fail("event type %u is not declared in the header", type);

		size_t size = framing->sizes.items[type] - 1;

		ret->time = cursor_be64(&rest);
		if (size == VARIABLE_SIZE)
			size = cursor_be16(&rest);
		if (type == EVENT_IPE)
			size = ipe_size(rest, size);
		/* Field by field: copying a cursor just after it is written stalls the CPU. */
		ret->payload.at = cursor_take(&rest, size);
		ret->payload.end = rest.at;
		if (rest.failed)
			return 0;
		if (type == EVENT_MESSAGE)
			ret->tag = message_tag(cursor_over(rest.at - size, size));
	}
	bytes->at = rest.at;
	return 1;
}
