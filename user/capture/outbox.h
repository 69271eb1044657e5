/*
 * The queue from the thread that drains the rings to the one that names and writes samples. The
 * first never waits for the second: past a limit, samples are refused and counted as lost.
 *
 * Messages point to binaries and origins without counting references. Each of those is retired by
 * a message of its own, which comes after the last that uses it.
 */
#pragma once

#include <pthread.h>

#include "user/base/buffer.h"
#include "user/capture/binary.h"

/* A process as samples show it. It never changes: a new name or cgroup makes a new origin. */
struct origin {
	uint32_t pid;
	char name[COMM_SIZE];
	char *executable; /* These three are NULL if unknown. */
	char *cgroup;
	char *container;

	/* For finding its perf map. `root` is NULL until generated code has been seen to run. */
	struct root *root;
	uint32_t innermost_pid;
	uint32_t uid;
	uint64_t started_ns;
	const char *perf_map_advice;

	struct origin_names *names; /* The naming thread's. */
};

void origin_destroy(struct origin *origin);

enum raw_frame_kind {
	RAW_IN_BINARY,	  /* The address is the file's own. */
	RAW_INFO_POINTER, /* The same, for a return point on a Haskell stack. */
	RAW_NAMED, /* In the sample's text, at the address: an enum frame_kind, a name, a file. */
	RAW_KERNEL,
	RAW_GENERATED,
	RAW_UNMAPPED,
};

struct raw_frame {
	uint64_t address;
	struct binary *binary;
	enum raw_frame_kind kind;
	uint32_t line; /* For RAW_NAMED. */
};

struct raw_sample {
	struct origin *origin;
	uint32_t tid;
	uint32_t depth;
	uint64_t waits_ns[WAIT_KIND_COUNT]; /* Zeroes for a CPU sample. */
	uint32_t text_size;
	enum walk_status status;
	struct {
		uint64_t id; /* 0 if there is none. */
		uint32_t capability;
		uint32_t label; /* Its offset in the text. */
	} green_thread;
	char comm[COMM_SIZE];
};

enum message_type {
	MESSAGE_SAMPLE, /* Its frames follow it, leaf first, and then its text. */
	MESSAGE_LOSS,
	MESSAGE_RETIRE_BINARY,
	MESSAGE_RETIRE_ORIGIN,
};

enum loss_reason {
	LOST_TO_FULL_RING,
	LOST_TO_THROTTLING,
	LOST_TO_SLOW_OUTPUT,
	LOSS_REASON_COUNT,
};

struct message {
	enum message_type type;
	uint32_t cpu;
	uint64_t time_ns; /* Unix time. */
	union {
		struct raw_sample sample;
		struct {
			enum loss_reason reason;
			uint64_t count;
		} loss;
		struct binary *binary;
		struct origin *origin;
	};
};

static inline const struct raw_frame *message_frames(const struct message *message)
{
	return (const struct raw_frame *)(message + 1);
}

static inline const char *message_text(const struct message *message, size_t offset)
{
	return (const char *)(message_frames(message) + message->sample.depth) + offset;
}

static inline size_t message_size(const struct message *message)
{
	if (message->type != MESSAGE_SAMPLE)
		return sizeof(*message);
	return sizeof(*message) + message->sample.depth * sizeof(struct raw_frame) +
	       message->sample.text_size;
}

struct outbox {
	size_t limit;
	size_t waking_size; /* The receiver is woken for this much, with or without a flush. */
	byte_vec written;   /* The sender's own, until it delivers. */
	size_t backlog;	    /* As of the last delivery. */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	byte_vec delivered;
	size_t taken_size;
	bool wants_flush;
	bool is_closed;
};

void outbox_init(struct outbox *outbox, size_t limit);
void outbox_deinit(struct outbox *outbox);

/* False if it is a sample and there is no room. `frames` is NULL for other messages. */
bool outbox_write(struct outbox *outbox, const struct message *message,
		  const struct raw_frame *frames);
/* Wakes the receiver if a flush is due or much is waiting. */
void outbox_deliver(struct outbox *outbox, bool flush);
void outbox_close(struct outbox *outbox);

/* Waits, and replaces `batch`. False once the outbox is closed and nothing is left. */
bool outbox_take(struct outbox *outbox, byte_vec *batch, bool *flush);
