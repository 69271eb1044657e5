/* The decoder's part that reads our own carrier records. */
#include <inttypes.h>

#include "user/eventlog/carrier.h"
#include "user/eventlog/decoder.h"
#include "user/model/names.h"

enum {
	LONGEST_STRING_MB = 16
};

static string_id string_of(struct decoder *decoder, struct cursor record, const char *key)
{
	carrier_text(record, key, &decoder->text);
	return decoder->text.count ? catalog_add_bytes(decoder->catalog, decoder->text.items,
						       decoder->text.count)
				   : 0;
}

static int read_stream(struct decoder *decoder, struct cursor record)
{
	uint64_t version = carrier_number(record, "v");

	if (version > STREAM_VERSION)
		return fail("it is in version %" PRIu64 " of our format, and this program reads "
			    "version %d; upgrade stackprof-bpf",
			    version, STREAM_VERSION);
	if (decoder->dictionary.is_ours || decoder->info.arguments)
		return 0;
	decoder->dictionary.is_ours = true;
	decoder->evidence.proven = DIALECT_B;
	decoder->info.kind = profile_kind_named(carrier_text(record, "kind", &decoder->text));
	decoder->info.period_ns = carrier_number(record, "period_ns");
	decoder->info.host = catalog_string(decoder->catalog, string_of(decoder, record, "host"));
	return 0;
}

static void read_process(struct decoder *decoder, struct cursor record)
{
	struct process process = { .pid = (uint32_t)carrier_number(record, "pid") };

	process.name = string_of(decoder, record, "comm");
	process.executable = string_of(decoder, record, "exe");
	process.cgroup = string_of(decoder, record, "cgroup");
	process.container = string_of(decoder, record, "container");
	intmap_put(&decoder->processes, process.pid,
		   catalog_add_process(decoder->catalog, &process) + 1);
}

static void read_module(struct decoder *decoder, struct cursor record)
{
	struct module module = {
		.start = carrier_number(record, "start"),
		.end = carrier_number(record, "end"),
		.offset = carrier_number(record, "offset"),
	};

	module.path = string_of(decoder, record, "path");
	module.build_id = string_of(decoder, record, "buildid");
	module.content_hash = string_of(decoder, record, "htlhash");
	intmap_put(&decoder->dictionary.modules, carrier_number(record, "id"),
		   catalog_add_module(decoder->catalog, &module) + 1);
}

static void read_frame(struct decoder *decoder, struct cursor record)
{
	struct dictionary *dictionary = &decoder->dictionary;
	struct frame *frame = dictionary_edit_location(dictionary, carrier_number(record, "loc"));
	uint64_t module = carrier_has(record, "map")
				  ? intmap_get(&dictionary->modules, carrier_number(record, "map"))
				  : 0;

	if (!frame)
		return;
	frame->module = module ? (module_id)module - 1 : 0;
	frame->address = module ? carrier_number(record, "addr") : 0;
	frame->inlined = carrier_number(record, "inline") != 0;
	frame->kind = carrier_number(record, "kernel")
			      ? FRAME_KERNEL
			      : frame_kind_named(carrier_text(record, "kind", &decoder->text));
}

static void read_sample(struct decoder *decoder, struct cursor record)
{
	struct sample *sample = &decoder->announced;

	if (carrier_has(record, "pid"))
		decoder->announced_pid = (carrier_number(record, "pid") & UINT32_MAX) + 1;
	sample->thread_name = string_of(decoder, record, "comm");
	sample->weight_ns = carrier_number(record, "weight");
	sample->green_thread.id = carrier_number(record, "green");
	sample->green_thread.capability = (uint32_t)carrier_number(record, "cap");
	sample->green_thread.label = string_of(decoder, record, "label");
}

static enum read_step read_exact_bytes(struct decoder *decoder, struct cursor record)
{
	byte_vec *whole = &decoder->long_string;

	carrier_text(record, "text", &decoder->text);
	put_bytes(whole, decoder->text.items, decoder->text.count);
	if (whole->count > LONGEST_STRING_MB << 20)
		return fail(
			"a name is longer than the limit of %d MB, so the log is damaged; record it again",
			LONGEST_STRING_MB);
	if (carrier_number(record, "more"))
		return READ_NOTHING;
	dictionary_define_string(&decoder->dictionary, carrier_number(record, "id"), whole->items,
				 whole->count);
	whole->count = 0;
	return READ_NOTHING;
}

static enum read_step read_loss(struct decoder *decoder, struct cursor record, uint64_t time)
{
	decoder->loss = (struct loss){
		.time_ns = decoder_unix_time(decoder, time),
		.count = carrier_number(record, "n"),
		.cpu = (uint32_t)carrier_number(record, "cpu"),
		.why = carrier_text(record, "why", &decoder->text),
	};
	return READ_LOSS;
}

enum read_step decoder_read_record(struct decoder *decoder, struct cursor record, uint64_t time)
{
	if (carrier_take_kind(&record, "sample"))
		read_sample(decoder, record);
	else if (carrier_take_kind(&record, "frame"))
		read_frame(decoder, record);
	else if (carrier_take_kind(&record, "proc"))
		read_process(decoder, record);
	else if (carrier_take_kind(&record, "map"))
		read_module(decoder, record);
	else if (carrier_take_kind(&record, "bytes"))
		return read_exact_bytes(decoder, record);
	else if (carrier_take_kind(&record, "lost"))
		return read_loss(decoder, record, time);
	else if (carrier_take_kind(&record, "stream"))
		return read_stream(decoder, record) ? READ_FAILED : READ_NOTHING;
	else if (carrier_take_kind(&record, "forget") && decoder->tells_forgetting)
		return READ_FORGET;
	else if (carrier_take_kind(&record, "end"))
		decoder->has_end = true;
	return READ_NOTHING;
}
