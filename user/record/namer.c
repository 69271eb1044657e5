#include "user/record/namer.h"

#include <sys/resource.h>

#include "user/record/binary_names.h"
#include "user/record/kernel_names.h"
#include "user/record/origin_names.h"

#define RUNNABLE_FRAME_NAME "[waiting for a CPU]"

/* A catalog that is mostly of what has gone is reset long before it has used up its share. */
enum {
	MOST_GARBAGE = 16384,
	BINARY_GARBAGE = 16, /* A process counts as one. */
};

struct namer {
	struct namer_options options;
	struct naming naming;
	struct binary_namer binaries;
	struct origin_namer origins;
	struct kernel_namer kernel;
	frame_list frames;
	char last_comm[COMM_SIZE];
	string_id last_comm_id;
	size_t garbage;
	pthread_t thread;
	char *_Atomic failure;
};

static void take_note(void *context, const char *path, const char *text)
{
	findings_add_file_note(((struct namer *)context)->options.findings, path, text);
}

static bool should_hurry(void *context)
{
	return *((struct namer *)context)->options.should_hurry;
}

static void check(struct namer *namer, int result)
{
	if (result)
		namer->failure = xstrdup(error_message());
}

static frame_id named_frame(struct catalog *catalog, const char *text, uint32_t line)
{
	const char *name = text + 1;
	struct frame frame = {
		.name = catalog_add_string(catalog, name),
		.file = catalog_add_string(catalog, name + strlen(name) + 1),
		.line = line,
		.kind = (uint8_t)text[0],
	};

	return catalog_add_frame(catalog, &frame);
}

static void add_frame(struct namer *namer, const struct message *message,
		      const struct raw_frame *raw)
{
	struct origin *origin = message->sample.origin;
	frame_list *frames = &namer->frames;

	switch (raw->kind) {
	case RAW_IN_BINARY:
	case RAW_INFO_POINTER:
		binary_namer_add(&namer->binaries, raw, frames);
		break;
	case RAW_NAMED:
		vec_push(frames, named_frame(namer->naming.catalog,
					     message_text(message, raw->address), raw->line));
		break;
	case RAW_KERNEL:
		vec_push(frames, kernel_namer_frame(&namer->kernel, raw->address));
		break;
	case RAW_GENERATED:
		vec_push(frames, origin_generated_frame(&namer->origins, origin, raw->address));
		break;
	case RAW_UNMAPPED:
		vec_push(frames, catalog_add_marker(namer->naming.catalog, "[unknown]"));
		break;
	}
}

static void count_cut(struct namer *namer, const struct message *message, uint64_t weight)
{
	const struct raw_sample *raw = &message->sample;
	const struct raw_frame *last = raw->depth ? &message_frames(message)[raw->depth - 1] : NULL;
	bool blames_file = last && last->binary && raw->status != WALK_TOO_DEEP;

	findings_add_cut(namer->options.findings, raw->status,
			 blames_file ? last->binary->path : raw->origin->name, weight);
}

static string_id thread_name(struct namer *namer, const char *comm)
{
	if (!namer->last_comm_id || memcmp(namer->last_comm, comm, COMM_SIZE)) {
		memcpy(namer->last_comm, comm, COMM_SIZE);
		namer->last_comm_id = catalog_add_string(namer->naming.catalog, comm);
	}
	return namer->last_comm_id;
}

static int emit(struct namer *namer, const struct message *message, struct sample *sample,
		enum wait_kind kind)
{
	size_t skipped = kind != WAIT_RUNNABLE;
	uint64_t weight = message->sample.waits_ns[kind] ?: 1;

	sample->weight_ns = message->sample.waits_ns[kind];
	sample->frames = namer->frames.items + skipped;
	sample->depth = namer->frames.count - skipped;
	if (message->sample.status != WALK_WHOLE)
		count_cut(namer, message, weight);
	namer->options.findings->weight += weight;
	atomic_fetch_add_explicit(&namer->options.findings->samples, 1, memory_order_relaxed);
	return namer->options.sink->sample(namer->options.sink, sample);
}

static int pass_sample(struct namer *namer, const struct message *message)
{
	const struct raw_sample *raw = &message->sample;
	struct sample sample = {
		.time_ns = message->time_ns,
		.process = origin_process(&namer->origins, raw->origin),
		.tid = raw->tid,
		.cpu = message->cpu,
		.thread_name = thread_name(namer, raw->comm),
	};

	if (raw->green_thread.id) {
		sample.green_thread.id = raw->green_thread.id;
		sample.green_thread.capability = raw->green_thread.capability;
		sample.green_thread.label = catalog_add_string(
			namer->naming.catalog, message_text(message, raw->green_thread.label));
	}
	/* The first frame is for the part of a wait that was spent runnable. */
	namer->frames.count = 0;
	vec_push(&namer->frames,
		 raw->waits_ns[WAIT_RUNNABLE]
			 ? catalog_add_marker(namer->naming.catalog, RUNNABLE_FRAME_NAME)
			 : 0);
	for (size_t i = 0; i < raw->depth; i++)
		add_frame(namer, message, &message_frames(message)[i]);
	if (raw->status != WALK_WHOLE)
		vec_push(&namer->frames,
			 catalog_add_marker(namer->naming.catalog, TRUNCATED_FRAME_NAME));
	if ((raw->waits_ns[WAIT_ASLEEP] || !raw->waits_ns[WAIT_RUNNABLE]) &&
	    emit(namer, message, &sample, WAIT_ASLEEP))
		return -1;
	return raw->waits_ns[WAIT_RUNNABLE] ? emit(namer, message, &sample, WAIT_RUNNABLE) : 0;
}

static int pass_loss(struct namer *namer, const struct message *message)
{
	struct loss loss = { message->time_ns, message->loss.count, message->cpu,
			     loss_reason_name(message->loss.reason) };

	namer->options.findings->lost[message->loss.reason] += loss.count;
	return sink_loss(namer->options.sink, &loss);
}

static void handle(struct namer *namer, const struct message *message)
{
	switch (message->type) {
	case MESSAGE_SAMPLE:
		if (!namer->failure)
			check(namer, pass_sample(namer, message));
		break;
	case MESSAGE_LOSS:
		if (!namer->failure)
			check(namer, pass_loss(namer, message));
		break;
	case MESSAGE_RETIRE_BINARY:
		binary_namer_drop(&namer->binaries, message->binary);
		namer->garbage += BINARY_GARBAGE;
		message->binary->is_released = true;
		break;
	case MESSAGE_RETIRE_ORIGIN:
		origin_retire(&namer->origins, message->origin);
		namer->garbage++;
		break;
	}
}

static int flush(struct namer *namer)
{
	struct catalog *catalog = namer->naming.catalog;
	struct sink *sink = namer->options.sink;

	binary_namer_trim(&namer->binaries);
	if (sink_flush(sink))
		return -1;
	if (!sink->forget || (catalog_memory(catalog) <= namer->options.catalog_budget &&
			      namer->garbage <= MOST_GARBAGE))
		return 0;
	if (sink->forget(sink))
		return -1;
	catalog_deinit(catalog);
	catalog_init(catalog);
	namer->naming.generation++;
	namer->last_comm_id = 0;
	namer->garbage = 0;
	return 0;
}

static void *run(void *argument)
{
	struct namer *namer = argument;
	AUTO_BUFFER byte_vec batch = { 0 };
	bool wants_flush;

	setpriority(PRIO_PROCESS, 0, namer->options.niceness); /* Of this thread alone. */
	sampler_speed_up_kernel_stacks(namer->options.sampler);
	while (outbox_take(namer->options.outbox, &batch, &wants_flush)) {
		namer->naming.batch++;
		namer->naming.messages = &batch;
		for (size_t at = 0; at < batch.count;) {
			const struct message *message = (const void *)(batch.items + at);

			handle(namer, message);
			at += message_size(message);
		}
		if (wants_flush && !namer->failure)
			check(namer, flush(namer));
	}
	return NULL;
}

static void destroy(struct namer *namer)
{
	binary_namer_deinit(&namer->binaries);
	origin_namer_deinit(&namer->origins);
	kernel_namer_deinit(&namer->kernel);
	vec_free(&namer->frames);
	free(namer->failure);
	free(namer);
}

struct namer *namer_start(const struct namer_options *options)
{
	struct namer *namer = xcalloc(1, sizeof(*namer));
	struct symbolizer_options symbols = { .debug_dirs = options->debug_dirs,
					      .memory = options->names_budget,
					      .note = take_note,
					      .should_give_up = should_hurry,
					      .context = namer };

	namer->options = *options;
	namer->naming = (struct naming){ options->catalog, options->findings,
					 options->shows_interpreter, .generation = 1 };
	namer->kernel =
		(struct kernel_namer){ .naming = &namer->naming, .sampler = options->sampler };
	namer->origins =
		(struct origin_namer){ &namer->naming, .budget = options->names_budget / 2 };
	binary_namer_init(&namer->binaries, &namer->naming, &namer->origins, &symbols,
			  options->memory);
	errno = pthread_create(&namer->thread, NULL, run, namer);
	if (!errno)
		return namer;
	fail_errno("cannot start a thread");
	destroy(namer);
	return NULL;
}

int namer_finish(struct namer *namer)
{
	pthread_join(namer->thread, NULL);

	int result = namer->failure ? fail("%s", namer->failure) : 0;

	destroy(namer);
	return result;
}

bool namer_has_failed(const struct namer *namer)
{
	return namer->failure;
}
