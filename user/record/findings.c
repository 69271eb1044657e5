#include "user/record/findings.h"

#include <inttypes.h>
#include <poll.h>
#include <stdarg.h>

#include "user/base/clock.h"
#include "user/base/text.h"

enum {
	MOST_KEPT = 1000, /* Of cuts and of notes, however long the recording runs. */
	MOST_PRINTED = 8,
	MOST_NAMED_FILES = 5,
	NOTE_SIZE = 1024,
};

static const char *const cut_reasons[WALK_STATUS_COUNT] = {
	[WALK_NEEDS_ALL_REGISTERS] = "a register that the unwind data needs is not known",
	[WALK_NO_RULE] = "no unwind data; build with -fasynchronous-unwind-tables",
	[WALK_UNREADABLE] = "the rest of the stack could not be read",
	[WALK_BAD_FRAME] = "the chain of frames is broken",
	[WALK_TOO_DEEP] = "too deep; raise --max-depth",
	[WALK_32_BIT] = "32-bit code is not unwound",
	[WALK_IN_RUNTIME] = "its Haskell or Python frames had not been found yet",
	[WALK_UNKNOWN_RUNTIME] = "its runtime's structures are not laid out in a known way",
	[WALK_PROFILING_RUNTIME] =
		"profiling builds of Haskell are not walked; build without -prof",
	[WALK_NO_MAPPING] = "an address lies in no known code",
	[WALK_NO_FILE] = "the file was gone or closed to us; see 'stackprof-bpf doctor'",
	[WALK_STALE_TABLE] = "the code was replaced as it ran",
};

static const struct {
	const char *name;
	const char *text;
} loss_reasons[LOSS_REASON_COUNT] = {
	[LOST_TO_FULL_RING] = { "ring-full", "the profiler fell behind or was stopped; lower -F" },
	[LOST_TO_THROTTLING] = { "throttled", "the kernel throttled sampling; lower -F" },
	[LOST_TO_SLOW_OUTPUT] = { "output-slow",
				  "naming or writing could not keep up; lower -F, or "
				  "raise --max-memory" },
};

void findings_deinit(struct findings *findings)
{
	vec_free(&findings->cuts);
	interner_free(&findings->cut_keys);
	interner_free(&findings->notes);
	vec_for_each(subjects, &findings->subjects)
		interner_free(&subjects->paths);
	vec_free(&findings->subjects);
}

void findings_add_cut(struct findings *findings, enum walk_status reason, const char *place,
		      uint64_t weight)
{
	AUTO_FREE char *key = xasprintf("%c%s", 'a' + reason, place);
	uint32_t id = interner_find(&findings->cut_keys, key, strlen(key));

	if (id == INTERNER_ABSENT)
		id = interner_add(&findings->cut_keys, key,
				  findings->cuts.count < MOST_KEPT ? strlen(key) : 1);
	if (id == findings->cuts.count) {
		const char *kept = interner_bytes(&findings->cut_keys, id);

		vec_push(&findings->cuts,
			 (struct cut_count){ .reason = reason, .place = kept + 1 });
	}
	findings->cuts.items[id].count++;
	findings->cuts.items[id].weight += weight;
	findings->cut_weight += weight;
}

void findings_add_file_note(struct findings *findings, const char *path, const char *text)
{
	if (interner_count(&findings->notes) == MOST_KEPT)
		return;

	uint32_t id = interner_add(&findings->notes, text, strlen(text));

	if (id == findings->subjects.count)
		vec_push(&findings->subjects, { 0 });

	struct note_subjects *subjects = &findings->subjects.items[id];

	if (!path || interner_find(&subjects->paths, path, strlen(path)) != INTERNER_ABSENT)
		return;
	if (interner_count(&subjects->paths) < MOST_NAMED_FILES)
		interner_add(&subjects->paths, path, strlen(path));
	else
		subjects->has_more = true;
}

void findings_add_note(struct findings *findings, const char *format, ...)
{
	char text[NOTE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	findings_add_file_note(findings, NULL, text);
}

static uint64_t findings_lost(const struct findings *findings)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < LOSS_REASON_COUNT; i++)
		sum += findings->lost[i];
	return sum;
}

const char *loss_reason_name(enum loss_reason reason)
{
	return loss_reasons[reason].name;
}

/* With the terminal's wrapping turned off meanwhile, so that a narrow one keeps it to one line. */
void findings_show_progress(const struct findings *findings, uint64_t elapsed_ns)
{
	uint64_t seconds = elapsed_ns / NS_PER_SECOND;

	if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, 0) > 0)
		fprintf(stderr,
			"\r\033[K\033[?7lrecording %" PRIu64 ":%02" PRIu64 ", %" PRIu64
			" samples, %" PRIu64 " lost; Ctrl-C ends it\033[?7h",
			seconds / 60, seconds % 60, (uint64_t)findings->samples,
			findings_lost(findings));
}

static int most_frequent_first(const void *left, const void *right)
{
	return COMPARE(((const struct cut_count *)right)->weight,
		       ((const struct cut_count *)left)->weight);
}

static void put_cuts(struct findings *findings, byte_vec *text)
{
	vec_sort(&findings->cuts, most_frequent_first);
	for (size_t i = 0; i < findings->cuts.count && i < MOST_PRINTED; i++) {
		const struct cut_count *cut = &findings->cuts.items[i];

		put_format(text, "  %" PRIu64 " cut (%.2f%%)%s", cut->count,
			   100.0 * (double)cut->weight / (double)findings->weight,
			   *cut->place ? " in " : "");
		put_escaped(text, TEXT_PLAIN, cut->place);
		put_format(text, ": %s\n", cut_reasons[cut->reason]);
	}
	if (findings->cuts.count > MOST_PRINTED)
		put_format(text, "  and a few in each of %zu other places\n",
			   findings->cuts.count - MOST_PRINTED);
}

static void put_subjects(const struct note_subjects *subjects, byte_vec *text)
{
	uint32_t count = interner_count(&subjects->paths);

	for (uint32_t i = 0; i < count; i++) {
		put_escaped(text, TEXT_PLAIN, interner_bytes(&subjects->paths, i));
		if (i + 1 < count)
			put_string(text, ", ");
		else
			put_string(text, subjects->has_more ? " and others: " : ": ");
	}
}

static void put_notes(const struct findings *findings, byte_vec *text)
{
	uint32_t count = interner_count(&findings->notes);

	for (uint32_t i = 0; i < count && i < MOST_PRINTED; i++) {
		put_string(text, "note: ");
		put_subjects(&findings->subjects.items[i], text);
		put_escaped(text, TEXT_PLAIN, interner_bytes(&findings->notes, i));
		put_byte(text, '\n');
	}
	if (count > MOST_PRINTED)
		put_format(text,
			   "and %u more notes; 'stackprof-bpf doctor -p PID' covers each file\n",
			   count - MOST_PRINTED);
}

void findings_print(struct findings *findings, FILE *out)
{
	AUTO_BUFFER byte_vec text = { 0 };
	uint64_t samples = findings->samples;

	put_format(&text, "%" PRIu64 " sample%s", samples, samples == 1 ? "" : "s");
	if (samples) {
		/* Rounded down, so that 100% means all. */
		uint64_t hundredths = (__uint128_t)(findings->weight - findings->cut_weight) *
				      10000 / findings->weight;

		put_format(&text, ", %.2f%% with whole stacks", (double)hundredths / 100);
	}
	put_format(&text, ", %" PRIu64 " lost\n", findings_lost(findings));
	put_cuts(findings, &text);
	for (size_t i = 0; i < LOSS_REASON_COUNT; i++)
		if (findings->lost[i])
			put_format(&text, "  %" PRIu64 " lost: %s\n", (uint64_t)findings->lost[i],
				   loss_reasons[i].text);
	put_notes(findings, &text);
	fputs(buffer_string(&text), out);
}
