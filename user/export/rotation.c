#include "user/export/rotation.h"

#include <inttypes.h>
#include <sys/param.h>

#include "user/base/clock.h"
#include "user/eventlog/encoder.h"

#define PRUNING_INTERVAL_NS (60 * NS_PER_SECOND)
/* By when the samples of a file's last moments have come, unless more keep coming. */
#define LATENESS_NS (2 * NS_PER_SECOND)

enum {
	WRITE_SIZE = 128 << 10
};

/*
 * A log is begun in memory, and gets its file at the first write. If a write fails, the file is
 * cut back to its last whole block, and the next log starts by saying what was lost.
 */
struct rotator {
	struct sink sink;
	struct series series;
	struct rotation rotation;
	struct rotation_totals *totals;
	struct stream_info info;
	uint64_t latest_ns;

	bool has_log;
	struct eventlog_encoder encoder;
	byte_vec buffer;
	struct outfile *file;
	uint64_t file_size;
	uint64_t due_ns;
	uint64_t written_samples; /* Of those that the encoder has counted. */
	uint64_t written_losses;

	uint64_t untold_losses;
	bool is_failing;
	uint64_t next_pruning_ns;
};

static struct rotator *rotator_of(struct sink *sink)
{
	return container_of(sink, struct rotator, sink);
}

static void prune(struct rotator *self)
{
	series_prune(&self->series, &self->rotation.retention);
	self->next_pruning_ns = monotonic_ns() + PRUNING_INTERVAL_NS;
}

static void ensure_log(struct rotator *self, uint64_t time_ns)
{
	uint64_t interval_ns = self->rotation.interval_ns;

	self->latest_ns = MAX(self->latest_ns, time_ns);
	if (self->has_log)
		return;
	self->has_log = true;
	self->info.start_ns = self->latest_ns;
	self->due_ns = interval_ns ? (self->latest_ns / interval_ns + 1) * interval_ns : UINT64_MAX;
	eventlog_encode_begin(&self->encoder, &self->info);
	if (self->untold_losses)
		eventlog_encode_loss(&self->encoder,
				     &(struct loss){ self->latest_ns, self->untold_losses,
						     .why = "write-failed" });
	self->untold_losses = 0;
}

static void close_log(struct rotator *self)
{
	outfile_close(take_pointer(self->file));
	eventlog_encoder_forget(&self->encoder);
	eventlog_encoder_init(&self->encoder, self->encoder.catalog, &self->buffer);
	self->buffer.count = 0;
	self->file_size = self->written_samples = self->written_losses = 0;
	self->has_log = false;
}

static int write_buffer(struct rotator *self, bool is_last)
{
	bool is_new = !self->file;

	eventlog_encode_pause(&self->encoder);
	if (is_new && !(self->file = series_create_file(&self->series, self->info.start_ns)))
		return -1;
	put_bytes(&self->file->buffer, self->buffer.items, self->buffer.count);
	self->buffer.count = 0;
	if (is_last ? outfile_commit(self->file) : outfile_flush(self->file))
		return -1;
	self->file_size = self->file->size;
	self->written_samples = self->encoder.samples;
	self->written_losses = self->encoder.lost;
	self->totals->files += is_new;
	if (is_new)
		prune(self);
	return 0;
}

static void give_up_log(struct rotator *self)
{
	uint64_t unwritten = self->encoder.samples - self->written_samples;

	if (!self->is_failing)
		tell_user("%s; samples are counted as lost until writing works again",
			  error_message());
	self->is_failing = true;
	self->totals->unwritten_samples += unwritten;
	self->untold_losses += unwritten + self->encoder.lost - self->written_losses;
	if (self->file)
		outfile_undo_failed_write(self->file);
	close_log(self);
}

static void write_log(struct rotator *self, bool is_last)
{
	if (is_last)
		eventlog_encode_end(&self->encoder);
	if (write_buffer(self, is_last)) {
		give_up_log(self);
		return;
	}
	if (self->is_failing)
		tell_user("writing works again; %" PRIu64 " samples could not be written so far",
			  self->totals->unwritten_samples);
	self->is_failing = false;
	if (is_last)
		close_log(self);
}

static int rotator_begin(struct sink *sink, const struct stream_info *info)
{
	struct rotator *self = rotator_of(sink);

	self->info = *info;
	self->info.host = xstrdup(info->host);
	ensure_log(self, info->start_ns);
	/* What an earlier run left may be what fills the disk. */
	prune(self);
	if (!write_buffer(self, false))
		return 0;
	if (errno != ENOSPC && errno != EDQUOT)
		return -1;
	give_up_log(self);
	return 0;
}

/* How well the buffer compresses shows only once it is written. */
static void write_if_due(struct rotator *self)
{
	uint64_t limit = self->rotation.size ? self->rotation.size : UINT64_MAX;

	if (self->buffer.count >= WRITE_SIZE || self->file_size + self->buffer.count >= limit)
		write_log(self, false);
	if (self->file_size >= limit)
		write_log(self, true);
}

static void make_way(struct rotator *self, uint64_t time_ns)
{
	if (self->has_log && time_ns >= self->due_ns)
		write_log(self, true);
	ensure_log(self, time_ns);
}

static int rotator_sample(struct sink *sink, const struct sample *sample)
{
	struct rotator *self = rotator_of(sink);

	make_way(self, sample->time_ns);
	eventlog_encode_sample(&self->encoder, sample);
	write_if_due(self);
	return 0;
}

static int rotator_loss(struct sink *sink, const struct loss *loss)
{
	struct rotator *self = rotator_of(sink);

	make_way(self, loss->time_ns);
	eventlog_encode_loss(&self->encoder, loss);
	write_if_due(self);
	return 0;
}

static int rotator_flush(struct sink *sink)
{
	struct rotator *self = rotator_of(sink);

	if (self->buffer.count)
		write_log(self, false);
	else if (self->has_log && clock_ns(CLOCK_REALTIME) - LATENESS_NS > self->due_ns)
		write_log(self, true);
	if (monotonic_ns() >= self->next_pruning_ns)
		prune(self);
	return 0;
}

static int rotator_forget(struct sink *sink)
{
	eventlog_encoder_forget(&rotator_of(sink)->encoder);
	return 0;
}

static int rotator_end(struct sink *sink)
{
	struct rotator *self = rotator_of(sink);

	if (self->untold_losses)
		ensure_log(self, self->latest_ns);
	if (self->has_log)
		write_log(self, true);
	prune(self);
	return 0;
}

static void rotator_destroy(struct sink *sink)
{
	struct rotator *self = rotator_of(sink);

	close_log(self);
	vec_free(&self->buffer);
	series_deinit(&self->series);
	free((char *)self->info.host);
	free(self);
}

struct sink *rotation_create(const struct catalog *catalog, const struct series *series,
			     const struct rotation *rotation, struct rotation_totals *totals)
{
	struct rotator *self = xcalloc(1, sizeof(*self));

	*self = (struct rotator){
		.sink = { rotator_begin, rotator_sample, rotator_loss, rotator_flush,
			  rotator_forget, rotator_end, rotator_destroy },
		.series = *series,
		.rotation = *rotation,
		.totals = totals,
	};
	self->series.directory = xstrdup(series->directory);
	self->series.stem = xstrdup(series->stem);
	eventlog_encoder_init(&self->encoder, catalog, &self->buffer);
	return &self->sink;
}
