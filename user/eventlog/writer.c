#include "user/eventlog/writer.h"

#include "user/eventlog/encoder.h"

struct writer {
	struct sink sink;
	struct eventlog_encoder encoder;
	struct outfile *file;
};

static struct writer *writer_of(struct sink *sink)
{
	return container_of(sink, struct writer, sink);
}

static int writer_flush(struct sink *sink)
{
	eventlog_encode_pause(&writer_of(sink)->encoder);
	return outfile_flush(writer_of(sink)->file);
}

static int writer_drain(struct sink *sink)
{
	return outfile_is_full(writer_of(sink)->file) ? writer_flush(sink) : 0;
}

static int writer_begin(struct sink *sink, const struct stream_info *info)
{
	eventlog_encode_begin(&writer_of(sink)->encoder, info);
	return writer_flush(sink);
}

static int writer_sample(struct sink *sink, const struct sample *sample)
{
	eventlog_encode_sample(&writer_of(sink)->encoder, sample);
	return writer_drain(sink);
}

static int writer_loss(struct sink *sink, const struct loss *loss)
{
	eventlog_encode_loss(&writer_of(sink)->encoder, loss);
	return writer_drain(sink);
}

static int writer_forget(struct sink *sink)
{
	eventlog_encoder_forget(&writer_of(sink)->encoder);
	return 0;
}

static int writer_end(struct sink *sink)
{
	eventlog_encode_end(&writer_of(sink)->encoder);
	return outfile_commit(writer_of(sink)->file);
}

static void writer_destroy(struct sink *sink)
{
	writer_forget(sink);
	outfile_close(writer_of(sink)->file);
	free(writer_of(sink));
}

struct sink *eventlog_writer_create(struct catalog *catalog, struct outfile *file)
{
	struct writer *writer = xcalloc(1, sizeof(*writer));

	writer->sink = (struct sink){
		.begin = writer_begin,
		.sample = writer_sample,
		.loss = writer_loss,
		.flush = writer_flush,
		.forget = writer_forget,
		.end = writer_end,
		.destroy = writer_destroy,
	};
	writer->file = file;
	eventlog_encoder_init(&writer->encoder, catalog, &file->buffer);
	return &writer->sink;
}
