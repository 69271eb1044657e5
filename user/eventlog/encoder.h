/*
 * Turns samples into the bytes of one eventlog, and does no I/O. It remembers what its reader has
 * been told and defines everything else just before its first use. So an encoder may start at any
 * point of a recording and may be denied any sample, and what it writes still stands alone: give
 * each file and each connection an encoder of its own.
 */
#pragma once

#include "user/base/buffer.h"
#include "user/base/idmap.h"
#include "user/base/intmap.h"
#include "user/eventlog/wire.h"
#include "user/model/sink.h"

struct eventlog_encoder {
	const struct catalog *catalog;
	byte_vec *out;
	uint32_t chunk_entries; /* The most frames in one message. */

	uint64_t start_ns;
	uint64_t now; /* Of the latest event, counted from start_ns. */
	bool in_block;
	size_t block_offset;
	uint64_t samples;
	uint64_t lost;
	bool has_forgotten; /* And the reader is yet to be told. */

	idmap strings;		 /* 1 if defined. */
	idmap modules;		 /* 1 if defined. */
	idmap frame_names;	 /* The string id plus one, if the frame is defined. */
	struct intmap processes; /* PID to process id plus one. */
	struct intmap threads;	 /* TID to its PID and name. */
};

void eventlog_encoder_init(struct eventlog_encoder *encoder, const struct catalog *catalog,
			   byte_vec *out);
/* Frees all memory. The encoder stays usable: this is also how it forgets a catalog's ids. */
void eventlog_encoder_forget(struct eventlog_encoder *encoder);

void eventlog_encode_begin(struct eventlog_encoder *encoder, const struct stream_info *info);
/* Defines every frame of the catalog now, instead of at its first use. */
void eventlog_encode_definitions(struct eventlog_encoder *encoder);
void eventlog_encode_sample(struct eventlog_encoder *encoder, const struct sample *sample);
void eventlog_encode_loss(struct eventlog_encoder *encoder, const struct loss *loss);
/* Completes the open block. Bytes may be taken from `out` only after this, or after the end. */
void eventlog_encode_pause(struct eventlog_encoder *encoder);
void eventlog_encode_end(struct eventlog_encoder *encoder);
