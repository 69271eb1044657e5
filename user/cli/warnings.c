#include "user/cli/warnings.h"

#include <inttypes.h>

static void warn(const struct reading *reading, const char *name, uint64_t count, const char *text)
{
	AUTO_FREE char *line = count ? xasprintf("%s: %s: %" PRIu64, name, text, count)
				     : xasprintf("%s: %s", name, text);

	if (reading->held_warnings)
		put_bytes(reading->held_warnings, line, strlen(line) + 1);
	else
		tell_user("%s", line);
}

static const char *why_no_samples(const struct reader_findings *findings)
{
	if (findings->is_gone)
		return "it was deleted before it could be read";
	if (findings->unread_call_stacks)
		return "it has no cost-centre samples, only call stacks; leave out --samples";
	if (findings->unread_cost_centre_samples)
		return "it has no call stacks, only cost-centre samples; leave out --samples";
	if (findings->malformed)
		return "it holds no samples that can be read; its messages are malformed";
	if (findings->is_ours && findings->is_cut)
		return "it holds no samples: it is cut off before the first";
	if (findings->is_ours)
		return "it holds no samples: the target was idle, or gone before the first; record "
		       "for longer, or at a higher rate with -F";
	return "it holds no samples; to get some, record the program with stackprof-bpf -p PID, "
	       "or build it with -prof and run it with +RTS -p -l, or use ghc-stack-profiler";
}

int warn_of_findings(const struct reading *reading, const char *name, uint64_t samples,
		     const struct reader_findings *findings)
{
	const struct playback *playback = &reading->playback;
	const struct {
		uint64_t count;
		const char *text;
	} counted[] = {
		{ findings->malformed, "malformed messages skipped" },
		{ findings->other_undefined_ids, "ids used but never defined (their frames stay)" },
		{ findings->undefined_ipe_ids,
		  reading->binary
			  ? "IPE ids never defined, not by --binary either (shown as numbers)"
			  : "IPE ids never defined (shown as numbers; build with "
			    "-finfo-table-map, or give --binary PROGRAM)" },
		{ playback->options.samples ? 0 : findings->unread_cost_centre_samples,
		  "cost-centre samples not read (--samples cost-centre reads them)" },
	};

	if (!samples && playback->count == 1)
		return fail("%s: %s", name, why_no_samples(findings));
	/* Among many of our files, one that covers an idle time is nothing to speak of. */
	if (!samples && (!findings->is_ours || findings->is_cut || findings->is_gone))
		warn(reading, name, 0, why_no_samples(findings));
	else if (findings->is_cut)
		warn(reading, name, 0,
		     "it is cut off, or still being written; every whole sample was read");
	if (findings->has_trailing_bytes)
		warn(reading, name, 0,
		     "what follows its end was not read; to merge recordings, name each of them");
	if (findings->overruled_dialect)
		warn(reading, name, 0,
		     "it proves to be of the other dialect, so --dialect was ignored");
	for (size_t i = 0; i < ARRAY_SIZE(counted); i++)
		if (counted[i].count)
			warn(reading, name, counted[i].count, counted[i].text);
	return 0;
}
