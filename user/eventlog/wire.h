/* The numbers of the eventlog format. docs/eventlog.md says what they mean. */
#pragma once

#include <stdint.h>

enum event_type {
	EVENT_BLOCK = 18,
	EVENT_CAPSET_CREATE = 25,
	EVENT_RUNTIME_ID = 29,
	EVENT_PROGRAM_ARGUMENTS = 30,
	EVENT_PID = 32,
	EVENT_WALL_CLOCK = 43,
	EVENT_THREAD_LABEL = 44,
	EVENT_COST_CENTRE = 161,
	EVENT_COST_CENTRE_SAMPLE = 167,
	EVENT_PROFILE_BEGIN = 168,
	EVENT_IPE = 169,
	EVENT_MESSAGE = 181,
	EVENT_END_MARKER = 0xffff,
};

/* The first two bytes of an EVENT_MESSAGE. */
enum message_tag {
	MESSAGE_LAST_CHUNK = 0xffca,
	MESSAGE_CHUNK = 0xffcb,
	MESSAGE_STRING = 0xffcc,
	MESSAGE_LOCATION = 0xffcd,
};

enum entry_kind {
	ENTRY_IPE = 1,
	ENTRY_STRING = 2,
	ENTRY_LOCATED = 3,
};

enum {
	VARIABLE_SIZE = 0xffff,
	MAX_PAYLOAD = 0xffff,
	MESSAGE_HEAD_SIZE = 12, /* Of a chunk and of a string alike. */
	MAX_MESSAGE_BODY = MAX_PAYLOAD - MESSAGE_HEAD_SIZE,
	SHORT_ENTRY_SIZE = 9,
	LONG_ENTRY_SIZE = 17,
};

#define HEADER_BEGIN "hdrbhetb"
#define HEADER_END "hetehdredatb"
#define TYPE_BEGIN "etb" /* With its NUL. */
#define TYPE_END "ete"

/* "SPBF": the id of the strings that carry our own records. */
#define CARRIER_ID UINT64_C(0x5350424600000000)
#define STREAM_VERSION 1
