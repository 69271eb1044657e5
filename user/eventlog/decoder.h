/* Gives events their meaning. Those that need order must arrive in time order. */
#pragma once

#include "user/base/buffer.h"
#include "user/eventlog/dialect.h"
#include "user/eventlog/dictionary.h"
#include "user/model/sink.h"

/* The most frames that unfinished stacks may hold between them. */
#define MAX_STACK_FRAMES (1U << 22)

enum read_step {
	READ_FAILED = -1,
	READ_NOTHING, /* Not before more input. */
	READ_BEGIN,
	READ_SAMPLE,
	READ_LOSS,
	READ_FORGET, /* Only if asked for. Nothing defined so far will be used again. */
	READ_END,
};

struct partial_stack {
	VEC(frame_id) frames; /* In the order of the wire. */
	uint64_t time;
	bool is_broken;
};

struct decoder {
	/* The results. Each is valid until the next event. */
	struct stream_info info;
	struct sample sample;
	struct loss loss;

	struct catalog *catalog;
	struct dictionary dictionary;
	struct dialect_evidence evidence;
	enum dialect dialect;
	bool has_clock;
	bool has_end;
	bool tells_forgetting;
	uint64_t tick_ns;
	uint64_t latest_time;
	uint64_t malformed;
	uint64_t forgotten_undefined_ids;

	VEC(const char *) arguments;
	struct intmap processes;    /* PID to process id plus one. */
	struct intmap thread_pids;  /* TID to PID plus one. */
	struct intmap thread_names; /* TID to string id plus one. */
	process_id only_process;    /* Of threads that were never described. */

	/* What a "sample" record said of the next stack. */
	struct sample announced;
	uint64_t announced_pid; /* Plus one. */

	struct partial_stack stack;
	struct intmap partial_stacks; /* By capability and thread. */
	size_t partial_frames;
	byte_vec text;
	byte_vec long_string;
};

void decoder_init(struct decoder *decoder, struct catalog *catalog, struct ipe_source *ipe_source);
void decoder_deinit(struct decoder *decoder);

/* After READ_FORGET and a reset of the catalog. The info's strings go with it. */
void decoder_forget(struct decoder *decoder);

/* Ids that were used and never defined, other than those of IPE entries. */
uint64_t decoder_undefined_ids(const struct decoder *decoder);

/* Takes in an event that needs no order. */
void decoder_note(struct decoder *decoder, const struct event *event);
/*
 * Shows the decoder, out of order, an event that it will be given later. It learns the dialect,
 * what the stream is, and a first meaning of each id, for uses that come before definitions.
 */
int decoder_preview(struct decoder *decoder, const struct event *event);
/* Completes `info`. From here on, events of the other kind of profile are passed over. */
void decoder_begin(struct decoder *decoder, enum dialect dialect, bool reads_cost_centres);
enum read_step decoder_decode(struct decoder *decoder, const struct event *event);

/* For the decoder's own files. */
enum read_step decoder_read_record(struct decoder *decoder, struct cursor record, uint64_t time);
uint64_t decoder_unix_time(struct decoder *decoder, uint64_t time);
