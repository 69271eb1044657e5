#include "user/profile/totals.h"

#include "user/base/buffer.h"

void totals_begin(struct totals *totals, const struct stream_info *info)
{
	AUTO_BUFFER byte_vec title = { 0 };

	for (const char *const *word = info->arguments; word && *word; word++)
		put_format(&title, "%s%s", title.count ? " " : "", *word);
	if (!title.count)
		put_string(&title, info->host && *info->host ? info->host : "profile");
	*totals = (struct totals){
		.kind = info->kind,
		.period_ns = info->period_ns,
		.start_ns = info->start_ns,
		.title = xstrdup(buffer_string(&title)),
	};
}

void totals_copy(struct totals *copy, const struct totals *totals)
{
	*copy = *totals;
	copy->title = xstrdup(totals->title);
}

void totals_deinit(struct totals *totals)
{
	free(take_pointer(totals->title));
}

/* Frames that name a process or a thread may stand below the mark of a cut. */
static bool is_truncated(const struct catalog *catalog, const struct sample *sample)
{
	for (uint32_t i = sample->depth; i--;) {
		const struct frame *frame = catalog_frame(catalog, sample->frames[i]);

		if (frame->kind != FRAME_MARKER)
			break;
		if (!strcmp(catalog_string(catalog, frame->name), TRUNCATED_FRAME_NAME))
			return true;
	}
	return false;
}

struct amount totals_add(struct totals *totals, const struct catalog *catalog,
			 const struct sample *sample)
{
	uint64_t period = totals->period_ns ? totals->period_ns : 1;
	struct amount amount = { 1, sample->weight_ns ? sample->weight_ns : period };

	if (!totals->all.samples)
		totals->first_ns = sample->time_ns;
	totals->last_ns = sample->time_ns;
	totals->truncated += is_truncated(catalog, sample);
	totals->has_weights |= amount.weight != period;
	totals->weight_squares += (double)amount.weight * (double)amount.weight;
	amount_add(&totals->all, amount);
	return amount;
}

uint64_t totals_units(const struct totals *totals, uint64_t weight)
{
	uint64_t unit = totals->kind == PROFILE_OFF_CPU ? 1000 : totals->period_ns;

	if (!unit)
		return weight;
	return weight && weight < unit ? 1 : (weight + unit / 2) / unit;
}

const char *totals_empty_stack_name(const struct totals *totals)
{
	/* GHC leaves the root of all cost centres out of its samples. */
	return totals->kind == PROFILE_COST_CENTRE ? "MAIN:MAIN" : NO_STACK_NAME;
}

static struct counter *counter_of(struct sink *sink)
{
	return container_of(sink, struct counter, sink);
}

static int counter_begin(struct sink *sink, const struct stream_info *info)
{
	totals_begin(&counter_of(sink)->totals, info);
	return 0;
}

static int counter_sample(struct sink *sink, const struct sample *sample)
{
	totals_add(&counter_of(sink)->totals, counter_of(sink)->catalog, sample);
	return 0;
}

static int counter_loss(struct sink *sink, const struct loss *loss)
{
	counter_of(sink)->totals.lost += loss->count;
	return 0;
}

void counter_init(struct counter *counter, const struct catalog *catalog)
{
	*counter = (struct counter){ .catalog = catalog };
	counter->sink = (struct sink){
		.begin = counter_begin,
		.sample = counter_sample,
		.loss = counter_loss,
		.forget = sink_keep_nothing,
		.destroy = sink_leave,
	};
}

void counter_deinit(struct counter *counter)
{
	totals_deinit(&counter->totals);
}
