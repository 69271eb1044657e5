#include "user/profile/tee.h"

struct tee {
	struct sink sink;
	struct sink *first;
	struct sink *second;
};

static struct tee *tee_of(struct sink *sink)
{
	return container_of(sink, struct tee, sink);
}

#define TO_BOTH(call, sink, ...) \
	(call(tee_of(sink)->first, ##__VA_ARGS__) ? -1 : call(tee_of(sink)->second, ##__VA_ARGS__))

static int tee_begin(struct sink *sink, const struct stream_info *info)
{
	return TO_BOTH(sink_begin, sink, info);
}

static int tee_sample(struct sink *sink, const struct sample *sample)
{
	return TO_BOTH(sink_sample, sink, sample);
}

static int tee_loss(struct sink *sink, const struct loss *loss)
{
	return TO_BOTH(sink_loss, sink, loss);
}

static int tee_flush(struct sink *sink)
{
	return TO_BOTH(sink_flush, sink);
}

static int tee_forget(struct sink *sink)
{
	return TO_BOTH(sink_forget, sink);
}

static int tee_end(struct sink *sink)
{
	return TO_BOTH(sink_end, sink);
}

static void tee_destroy(struct sink *sink)
{
	sink_destroy(tee_of(sink)->first);
	sink_destroy(tee_of(sink)->second);
	free(tee_of(sink));
}

struct sink *tee_create(struct sink *first, struct sink *second)
{
	struct tee *tee = xcalloc(1, sizeof(*tee));

	tee->sink = (struct sink){
		.begin = tee_begin,
		.sample = tee_sample,
		.loss = tee_loss,
		.flush = tee_flush,
		.forget = first->forget && second->forget ? tee_forget : NULL,
		.end = tee_end,
		.destroy = tee_destroy,
	};
	tee->first = first;
	tee->second = second;
	return &tee->sink;
}
