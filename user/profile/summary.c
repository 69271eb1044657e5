#include "user/profile/summary.h"

#include <inttypes.h>

#include "user/base/buffer.h"
#include "user/base/clock.h"

static void put_duration(byte_vec *out, uint64_t ns)
{
	double seconds = (double)ns / NS_PER_SECOND;

	if (seconds < 1)
		put_format(out, "%.0f ms", seconds * 1000);
	else if (seconds < 600)
		put_format(out, "%.1f s", seconds);
	else if (seconds < 7200)
		put_format(out, "%.1f min", seconds / 60);
	else
		put_format(out, "%.1f h", seconds / 3600);
}

char *summary_text(const struct totals *totals)
{
	AUTO_BUFFER byte_vec text = { 0 };

	put_format(&text, "%" PRIu64 " %ssample%s in ", totals->all.samples,
		   totals->kind == PROFILE_COST_CENTRE ? "cost-centre " : "",
		   totals->all.samples == 1 ? "" : "s");
	put_duration(&text, totals->last_ns - totals->first_ns);
	/* GHC ticks by the wall clock, idle or not, so its ticks are no measure of CPU time. */
	if (totals_weigh_time(totals) && totals->kind != PROFILE_COST_CENTRE) {
		put_string(&text, ", ");
		put_duration(&text, totals->all.weight);
		put_string(&text, totals->kind == PROFILE_OFF_CPU ? " off CPU" : " of CPU time");
	}
	if (totals->truncated)
		put_format(&text, ", %" PRIu64 " truncated", totals->truncated);
	if (totals->lost)
		put_format(&text, ", %" PRIu64 " lost", totals->lost);
	return xstrdup(buffer_string(&text));
}
