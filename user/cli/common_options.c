#include "user/cli/common_options.h"

#include <time.h>

#include "user/base/clock.h"
#include "user/cli/values.h"
#include "user/export/output.h"
#include "user/profile/filter.h"

const struct option_spec output_options[] = {
	{ "output", 'o', "FILE", parse_text, offsetof(struct output_request, path),
	  "where to write, or - for standard output; the extension picks the format: .eventlog, "
	  ".eventlog.zst, .html, .svg, .folded, .jsonl, .pb.gz, .speedscope.json, .otlp.pb" },
	{ "format", 0, "FORMAT", parse_text, offsetof(struct output_request, format),
	  "eventlog, eventlog.zst, html, svg, folded, jsonl, pprof, speedscope or otlp, whatever the "
	  "extension" },
	{ 0 },
};

static int parse_root(const char *text, void *field)
{
	int choice = parse_choice(text, (const char *[]){ "none", "process", "thread", NULL });

	*(enum root_frame *)field = choice < 0 ? ROOT_NONE : (enum root_frame)choice;
	return choice < 0 ? -1 : 0;
}

#define FILTER(field) offsetof(struct filter, field)

const struct option_spec stack_options[] = {
	{ "no-kernel", 0, NULL, parse_flag, FILTER(no_kernel), "leave out kernel frames" },
	{ "no-inline", 0, NULL, parse_flag, FILTER(no_inline),
	  "count inlined calls as part of their callers" },
	{ "collapse-recursion", 0, NULL, parse_flag, FILTER(collapse_recursion),
	  "merge neighbouring frames of the same function and line" },
	{ "root", 0, "WHAT", parse_root, FILTER(root),
	  "put a frame for the process, or the thread too, under each stack: process or thread" },
	{ 0 },
};

/* Local time unless it ends in a zone. A time without a date is the latest such time. */
static bool parse_date(const char *text, time_t *ret)
{
	static const char *const layouts[] = {
		"%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M",
		"%Y-%m-%d",	     "%H:%M:%S",	  "%H:%M",
	};
	time_t now = time(NULL);

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		struct tm date;

		localtime_r(&now, &date);
		date.tm_hour = date.tm_min = date.tm_sec = 0;

		const char *zone = strptime(text, layouts[i], &date);
		const char *end = zone && *zone ? strptime(zone, " %z", &date) : zone;
		long offset = date.tm_gmtoff;
		bool has_date = layouts[i][1] == 'Y';

		if (!end || *end)
			continue;
		/* Another zone's date may be two days ahead of ours. */
		if (*zone && !has_date)
			date.tm_mday += 2;
		for (int day = date.tm_mday;; day = --date.tm_mday) {
			date.tm_isdst = -1;
			*ret = *zone ? timegm(&date) - offset : mktime(&date);
			if (has_date || *ret <= now)
				return *ret >= 0 && *ret < INT64_MAX / (time_t)NS_PER_SECOND &&
				       (!has_date || date.tm_mday == day);
		}
	}
	return false;
}

static int parse_time_bound(const char *text, void *field)
{
	struct time_bound *bound = field;
	time_t seconds = 0;

	bound->origin = *text == '@' ? BOUND_UNIX : BOUND_SINCE_START;
	if (!parse_time_span(text + (*text == '@'), &bound->ns))
		return 0;
	if (!parse_date(text, &seconds))
		return fail("'%s' is not a time such as 2.5s (from the start), 03:12, "
			    "'2026-05-17 03:12:30' or @1779000000",
			    text);
	*bound = (struct time_bound){ BOUND_UNIX, (uint64_t)seconds * NS_PER_SECOND };
	return 0;
}

const struct option_spec selection_options[] = {
	{ "pid", 'p', "PID,...", parse_pids, FILTER(pids), "only these processes" },
	{ "tid", 't', "TID,...", parse_pids, FILTER(tids), "only these threads" },
	{ "comm", 0, "NAME", parse_text, FILTER(process),
	  "only processes of this name; * and ? are wildcards" },
	{ "thread", 0, "NAME", parse_text, FILTER(thread), "only threads of this name or label" },
	{ "container", 0, "ID", parse_text, FILTER(container),
	  "only the container whose id starts so" },
	{ "from", 0, "TIME", parse_time_bound, FILTER(from),
	  "only from this time on: 2.5s after the start, 03:12, '2026-05-17 03:12:30', or @ and "
	  "Unix seconds" },
	{ "to", 0, "TIME", parse_time_bound, FILTER(to), "only before this time" },
	{ "focus", 0, "REGEX", parse_text, FILTER(focus),
	  "only stacks with a function that matches" },
	{ "ignore", 0, "REGEX", parse_text, FILTER(ignore),
	  "no stacks with a function that matches" },
	{ 0 },
};
