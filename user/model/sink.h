/*
 * What flows from a source of samples, a live capture or an eventlog, to whatever consumes them.
 * Every output, filter and view is a sink, so each is written once for both kinds of source.
 */
#pragma once

#include <stdbool.h>

#include "user/model/catalog.h"

enum profile_kind {
	PROFILE_CPU,
	PROFILE_OFF_CPU,
	PROFILE_COST_CENTRE,
};

struct stream_info {
	enum profile_kind kind;
	uint64_t period_ns; /* Between CPU samples; 0 if unknown or off-CPU. */
	uint64_t start_ns;  /* Unix time. */
	uint32_t pid;	    /* The target, if there is just one. */
	const char *host;
	const char *const *arguments; /* What was profiled, as a NULL-terminated command line. */
};

struct sample {
	uint64_t time_ns;   /* Unix time. It never decreases within a stream. */
	uint64_t weight_ns; /* The length of a wait; 0 means one period. */
	process_id process;
	uint32_t tid;
	uint32_t cpu;
	string_id thread_name;
	/* A thread of a language runtime, such as a Haskell thread. */
	struct {
		uint64_t id; /* 0 if there is none. */
		string_id label;
		uint32_t capability;
	} green_thread;
	uint32_t depth;
	const frame_id *frames; /* Leaf first. Valid during the call only. */
};

/* Samples that were taken but are not in the stream. */
struct loss {
	uint64_t time_ns;
	uint64_t count;
	uint32_t cpu;
	const char *why;
};

/*
 * A sink is made for one catalog. It gets `begin` once, then samples, losses and flushes, then
 * `end`. After a failure it gets only `destroy`. All but `sample` and `destroy` may be NULL.
 */
struct sink {
	int (*begin)(struct sink *sink, const struct stream_info *info);
	int (*sample)(struct sink *sink, const struct sample *sample);
	int (*loss)(struct sink *sink, const struct loss *loss);
	/* A live source calls this every second or few, with or without new samples. */
	int (*flush)(struct sink *sink);
	/*
	 * The catalog is about to be emptied to bound its memory: every id must be forgotten. A
	 * sink that needs its ids until the end leaves this NULL, and the catalog is then kept.
	 */
	int (*forget)(struct sink *sink);
	int (*end)(struct sink *sink);
	void (*destroy)(struct sink *sink);
};

static inline int sink_begin(struct sink *sink, const struct stream_info *info)
{
	return sink->begin ? sink->begin(sink, info) : 0;
}

static inline int sink_sample(struct sink *sink, const struct sample *sample)
{
	return sink->sample(sink, sample);
}

static inline int sink_loss(struct sink *sink, const struct loss *loss)
{
	return sink->loss ? sink->loss(sink, loss) : 0;
}

static inline int sink_flush(struct sink *sink)
{
	return sink->flush ? sink->flush(sink) : 0;
}

/* Only for a sink that has `forget`. */
static inline int sink_forget(struct sink *sink)
{
	return sink->forget(sink);
}

static inline int sink_end(struct sink *sink)
{
	return sink->end ? sink->end(sink) : 0;
}

static inline void sink_destroy(struct sink *sink)
{
	if (sink)
		sink->destroy(sink);
}

static inline void sink_destroy_at(struct sink **sink)
{
	sink_destroy(*sink);
}

#define AUTO_SINK CLEANUP(sink_destroy_at)

/* The `forget` of a sink that keeps no ids. */
static inline int sink_keep_nothing(struct sink *sink)
{
	return 0;
}

/* The `destroy` of a sink that is part of something else. */
static inline void sink_leave(struct sink *sink)
{
}
