/*
 * The incremental reader. It takes the bytes of an eventlog in pieces of any size, and yields the
 * same samples whatever the pieces, in time order.
 *
 * Our own logs are in order and define before use, so each sample is yielded as its last byte
 * arrives. GHC's are not: their samples wait in a backlog until the input ends or is released.
 */
#pragma once

#include "user/eventlog/decoder.h"

enum sample_source {
	SAMPLES_ANY, /* Call stacks if there are any, else cost centres. */
	SAMPLES_CALL_STACKS,
	SAMPLES_COST_CENTRES,
};

struct reader_options {
	enum dialect dialect; /* For a log that does not prove its own. */
	enum sample_source samples;
	struct ipe_source *ipe_source;
	/* Yield READ_FORGET. This keeps an endless log of ours bounded, if it is the only input. */
	bool tells_forgetting;
};

/* What the user should hear about a log once it has been read. */
struct reader_findings {
	bool is_ours;
	bool is_cut;
	bool is_gone;
	bool has_trailing_bytes;
	bool overruled_dialect;
	uint64_t unread_cost_centre_samples;
	uint64_t unread_call_stacks;
	uint64_t malformed;
	uint64_t undefined_ipe_ids;
	uint64_t other_undefined_ids;
};

struct eventlog_reader;

struct eventlog_reader *eventlog_reader_create(struct catalog *catalog,
					       const struct reader_options *options);
void eventlog_reader_destroy(struct eventlog_reader *reader);

/* Says, before any input, that the same bytes can be read again from `file` at `start`. */
void eventlog_reader_allow_rereading(struct eventlog_reader *reader, int file, uint64_t start);

/* Input is appended to this buffer, at the start and whenever READ_NOTHING is returned. */
byte_vec *eventlog_reader_input(struct eventlog_reader *reader);
void eventlog_reader_end_input(struct eventlog_reader *reader);
/*
 * For a live view of a GHC program: lets go of the samples that were already waiting at the
 * previous call. A definition that is later than that leaves its frame undefined.
 */
void eventlog_reader_release(struct eventlog_reader *reader);

/* After READ_FORGET and a reset of the catalog. */
void eventlog_reader_forget(struct eventlog_reader *reader);

/* READ_BEGIN comes once, before any sample. Nothing may follow READ_END or READ_FAILED. */
enum read_step eventlog_reader_next(struct eventlog_reader *reader);

/* The info is valid while the reader lives, and the others until the next step. */
const struct stream_info *eventlog_reader_info(const struct eventlog_reader *reader);
const struct sample *eventlog_reader_sample(const struct eventlog_reader *reader);
const struct loss *eventlog_reader_loss(const struct eventlog_reader *reader);
struct reader_findings eventlog_reader_findings(const struct eventlog_reader *reader);
