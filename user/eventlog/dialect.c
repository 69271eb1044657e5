#include "user/eventlog/dialect.h"

#include <sys/param.h>

enum {
	CONFLICT = DIALECT_A | DIALECT_B,
	MAX_ENDS = 4096,
	/* Later chunks are not scanned. Any proof in them comes with a location message. */
	MAX_CHUNKS = 1 << 16,
};

struct chunk_scan {
	bool has_located;
	uint64_t ends[2];
	/* Among the strings that no earlier stack used. */
	uint64_t new_count, first_new, last_new, least_new, greatest_new;
};

/* Whether `count` entries fill `entries` exactly, if a located one has the given size. */
static bool scan_chunk(const struct dialect_evidence *evidence, struct cursor entries,
		       unsigned int count, size_t located_size, struct chunk_scan *scan)
{
	*scan = (struct chunk_scan){ .least_new = UINT64_MAX };
	for (unsigned int i = 0; i < count; i++) {
		uint8_t kind = cursor_u8(&entries);
		uint64_t id = cursor_be64(&entries);

		if (kind < ENTRY_IPE || kind > ENTRY_LOCATED)
			return false;
		if (kind == ENTRY_LOCATED) {
			scan->has_located = true;
			cursor_take(&entries, located_size - SHORT_ENTRY_SIZE);
		}
		if (kind == ENTRY_STRING && id >= evidence->next_new_string) {
			scan->first_new = scan->new_count++ ? scan->first_new : id;
			scan->last_new = id;
			scan->least_new = MIN(scan->least_new, id);
			scan->greatest_new = MAX(scan->greatest_new, id);
		}
		scan->ends[1] = kind == ENTRY_IPE ? id : ~id;
		if (!i)
			scan->ends[0] = scan->ends[1];
	}
	return !entries.failed && !cursor_left(&entries);
}

/* Upstream numbers new strings from the leaf. */
static void vote_by_ids(struct dialect_evidence *evidence, const struct chunk_scan *scan)
{
	if (scan->first_new != scan->last_new)
		evidence->id_votes |= scan->first_new == scan->least_new  ? DIALECT_A
				      : scan->last_new == scan->least_new ? DIALECT_B
									  : CONFLICT;
}

/* Upstream fills chunks from the leaf, so the one at the root is the short one. */
static void vote_by_chunks(struct dialect_evidence *evidence, size_t first, size_t last)
{
	const size_t full = MAX_PAYLOAD - 2 * LONG_ENTRY_SIZE;

	if ((first >= full) != (last >= full))
		evidence->chunk_votes |= first >= full ? DIALECT_A : DIALECT_B;
}

static void note_end(struct intmap *ends, uint64_t entry)
{
	if (ends->count < MAX_ENDS)
		intmap_put(ends, entry, 1);
}

static void observe_chunk(struct dialect_evidence *evidence, struct cursor payload, bool is_last)
{
	size_t size = cursor_left(&payload);
	struct chunk_scan scan;

	cursor_take(&payload, MESSAGE_HEAD_SIZE - 2);

	unsigned int count = cursor_be16(&payload);
	bool is_first = !evidence->first_chunk_size;

	evidence->order_matters |= count > 1 || !is_last;
	if (++evidence->chunks > MAX_CHUNKS)
		return;
	if (!scan_chunk(evidence, payload, count, SHORT_ENTRY_SIZE, &scan)) {
		if (scan_chunk(evidence, payload, count, LONG_ENTRY_SIZE, &scan))
			evidence->proven = DIALECT_B;
		evidence->order_matters |= scan.has_located;
		return;
	}
	if (scan.has_located)
		evidence->proven = DIALECT_A;
	if (is_first && is_last)
		vote_by_ids(evidence, &scan);
	else if (is_last)
		vote_by_chunks(evidence, evidence->first_chunk_size, size);
	if (scan.new_count)
		evidence->next_new_string = scan.greatest_new + 1;
	if (is_first && count > is_last)
		note_end(&evidence->ends[0], scan.ends[0]);
	if (is_last && count > is_first)
		note_end(&evidence->ends[1], scan.ends[1]);
	if (is_first || is_last)
		evidence->first_chunk_size = is_last ? 0 : size;
}

void dialect_observe_message(struct dialect_evidence *evidence, const struct event *event)
{
	unsigned int tag = event->tag;
	size_t size = cursor_left(&event->payload);
	bool wants_chunks = evidence->chunks < MAX_CHUNKS || !evidence->order_matters;

	if (evidence->proven)
		return;
	if (tag == MESSAGE_LOCATION && (size == LOCATION_SIZE_A || size == LOCATION_SIZE_B))
		evidence->proven = size == LOCATION_SIZE_A ? DIALECT_A : DIALECT_B;
	else if (wants_chunks && (tag == MESSAGE_CHUNK || tag == MESSAGE_LAST_CHUNK))
		observe_chunk(evidence, event->payload, tag == MESSAGE_LAST_CHUNK);
}

void dialect_observe_stop_frame(struct dialect_evidence *evidence, uint64_t id)
{
	intmap_put(&evidence->stop_frames, id, 1);
}

void dialect_evidence_free(struct dialect_evidence *evidence)
{
	intmap_free(&evidence->ends[0]);
	intmap_free(&evidence->ends[1]);
	intmap_free(&evidence->stop_frames);
}

static unsigned int stop_frame_votes(const struct dialect_evidence *evidence)
{
	unsigned int votes = 0;

	intmap_for_each(stop, &evidence->stop_frames) {
		votes |= intmap_get(&evidence->ends[0], stop->key) ? DIALECT_B : 0;
		votes |= intmap_get(&evidence->ends[1], stop->key) ? DIALECT_A : 0;
	}
	return votes;
}

/* Stacks have fewer roots than leaves. */
static unsigned int variety_votes(const struct dialect_evidence *evidence)
{
	size_t firsts = evidence->ends[0].count;
	size_t lasts = evidence->ends[1].count;

	return (firsts * 2 <= lasts ? DIALECT_B : 0) | (lasts * 2 <= firsts ? DIALECT_A : 0);
}

enum dialect dialect_decide(const struct dialect_evidence *evidence, enum dialect asked)
{
	if (evidence->proven || asked)
		return evidence->proven ? evidence->proven : asked;

	unsigned int stop = stop_frame_votes(evidence);

	if (stop == DIALECT_A || stop == DIALECT_B)
		return stop;

	unsigned int hints[] = { evidence->id_votes, evidence->chunk_votes,
				 variety_votes(evidence) };
	unsigned int votes = stop;
	int voters = 0;

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
		votes |= hints[i];
		voters += hints[i] != 0;
	}
	return voters >= 2 && votes != CONFLICT ? votes : DIALECT_UNKNOWN;
}
