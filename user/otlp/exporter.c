#include "user/otlp/exporter.h"

#include <sys/param.h>

#include "user/base/clock.h"
#include "user/otlp/batch.h"

enum {
	/* gRPC servers stop at 4 MiB, and the sample that fills a batch may be a large one. */
	FULL_BATCH_SIZE = 2 << 20
};

struct exporter {
	struct sink sink;
	struct otlp_batch batch;
	struct outfile *file; /* Either this, or the next two. */
	struct otlp_sender *sender;
	uint64_t interval_ns;

	/* Batches follow one another without gaps, so that a backend gets rates right. */
	uint64_t start_ns;
	uint64_t due_ns;
	uint64_t opened_ns; /* On our own clock. */
};

static struct exporter *exporter_of(struct sink *sink)
{
	return container_of(sink, struct exporter, sink);
}

static int exporter_begin(struct sink *sink, const struct stream_info *info)
{
	struct exporter *self = exporter_of(sink);

	otlp_batch_begin(&self->batch, info);
	self->start_ns = info->start_ns;
	return 0;
}

static int send_batch(struct exporter *self, uint64_t end_ns)
{
	AUTO_BUFFER byte_vec message = { 0 };
	struct otlp_contents contents = { self->batch.events.count,
					  interner_count(&self->batch.profiles) };

	otlp_batch_take(&self->batch, self->start_ns, end_ns, &message);
	self->start_ns = end_ns;
	return otlp_sender_add(self->sender, &message, contents);
}

static void open_batch(struct exporter *self, uint64_t time_ns)
{
	self->start_ns = MIN(self->start_ns, time_ns);
	self->start_ns = time_ns - (time_ns - self->start_ns) % self->interval_ns;
	self->due_ns = self->start_ns + self->interval_ns;
	self->opened_ns = monotonic_ns();
}

static int exporter_sample(struct sink *sink, const struct sample *sample)
{
	struct exporter *self = exporter_of(sink);

	if (self->batch.events.count && sample->time_ns >= self->due_ns &&
	    send_batch(self, self->due_ns))
		return -1;
	if (!self->batch.events.count)
		open_batch(self, sample->time_ns);
	otlp_batch_add(&self->batch, sample);
	return otlp_batch_size(&self->batch) < FULL_BATCH_SIZE
		       ? 0
		       : send_batch(self, sample->time_ns + 1);
}

/* When the target falls idle, no later sample comes to close the batch. */
static int exporter_flush(struct sink *sink)
{
	struct exporter *self = exporter_of(sink);

	if (!self->batch.events.count ||
	    monotonic_ns() < self->opened_ns + self->interval_ns + NS_PER_SECOND)
		return 0;
	return send_batch(self, self->due_ns);
}

static int exporter_forget(struct sink *sink)
{
	otlp_batch_forget(&exporter_of(sink)->batch);
	return 0;
}

static int exporter_end(struct sink *sink)
{
	struct exporter *self = exporter_of(sink);

	return self->batch.events.count ? send_batch(self, otlp_batch_end_ns(&self->batch)) : 0;
}

static void exporter_destroy(struct sink *sink)
{
	struct exporter *self = exporter_of(sink);

	otlp_batch_deinit(&self->batch);
	outfile_close(self->file);
	free(self);
}

static struct sink *create(struct catalog *catalog, struct exporter model)
{
	struct exporter *self = xcalloc(1, sizeof(*self));

	*self = model;
	self->sink.begin = exporter_begin;
	self->sink.forget = exporter_forget;
	self->sink.destroy = exporter_destroy;
	if (!otlp_batch_init(&self->batch, catalog))
		return &self->sink;
	exporter_destroy(&self->sink);
	return NULL;
}

struct sink *otlp_exporter_create(struct catalog *catalog, struct otlp_sender *sender,
				  uint64_t interval_ns, size_t kept_size)
{
	struct sink sink = { .sample = exporter_sample,
			     .flush = exporter_flush,
			     .end = exporter_end };
	struct sink *exporter = create(
		catalog, (struct exporter){ sink, .sender = sender, .interval_ns = interval_ns });

	if (exporter)
		exporter_of(exporter)->batch.kept_size = kept_size;
	return exporter;
}

static int check_size(size_t size)
{
	if (size > INT32_MAX)
		return fail(
			"one request would pass protobuf's limit of 2 GiB; convert parts with --from and --to, or use export");
	return 0;
}

static int writer_sample(struct sink *sink, const struct sample *sample)
{
	struct exporter *self = exporter_of(sink);

	if (!self->batch.events.count)
		self->start_ns = sample->time_ns;
	otlp_batch_add(&self->batch, sample);
	/* The request has at least the dictionary, and a timestamp for each sample. */
	return check_size(self->batch.dictionary.size +
			  self->batch.events.count * sizeof(uint64_t));
}

static int writer_end(struct sink *sink)
{
	struct exporter *self = exporter_of(sink);
	uint64_t end_ns = self->batch.events.count ? otlp_batch_end_ns(&self->batch) : 0;

	otlp_batch_take(&self->batch, self->start_ns, end_ns, &self->file->buffer);
	return check_size(self->file->buffer.count) ? -1 : outfile_commit(self->file);
}

struct sink *otlp_writer_create(struct catalog *catalog, struct outfile *file)
{
	struct sink sink = { .sample = writer_sample, .end = writer_end };

	return create(catalog, (struct exporter){ sink, .file = file });
}
