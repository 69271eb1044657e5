/* Something that happened on one CPU: a sample, or a change to a process. */
#pragma once

#include "user/base/cursor.h"
#include "user/capture/procfs.h"

enum event_type {
	EVENT_SAMPLE,
	EVENT_FORK,
	EVENT_EXEC,
	EVENT_RENAME,
	EVENT_EXIT, /* Of the main thread; others may live on. */
	EVENT_MAP,
	EVENT_UNMAP,
	EVENT_BLIND, /* Changes to processes were missed from now until `until_ns`. */
	EVENT_THROTTLE,
	EVENT_UNTHROTTLE,
};

/* What it points to is valid while the event is being handled. */
struct event {
	enum event_type type;
	uint32_t cpu;
	uint64_t time_ns;
	uint32_t pid;
	uint32_t tid;
	const struct waiting_thread *waiting; /* For a sample of a thread that has yet to wake. */
	union {
		struct cursor records; /* Each of a sample's records, behind its size as a word. */
		uint32_t parent_pid;
		const char *name;
		struct mapping_report mapping;
		uint64_t until_ns;
	};
};

typedef void event_handler(void *context, const struct event *event);
