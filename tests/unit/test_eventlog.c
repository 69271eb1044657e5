/* Properties of the encoder and the reader together, over random recordings. */
#include "tests/support/unit.h"

#include "tests/support/transcript.h"
#include "user/eventlog/encoder.h"

struct generator {
	unsigned short state[3];
	struct catalog catalog;
	struct eventlog_encoder encoder;
	byte_vec log;
	byte_vec expected;
	VEC(size_t) sample_ends; /* In the log. */
	uint64_t now;
};

static uint32_t below(struct generator *generator, uint32_t limit)
{
	return (uint32_t)nrand48(generator->state) % limit;
}

static uint64_t any_number(struct generator *generator)
{
	static const uint64_t edges[] = { 0, 1, 255, UINT16_MAX, UINT32_MAX, UINT64_MAX };

	return below(generator, 2) ? edges[below(generator, ARRAY_SIZE(edges))]
				   : below(generator, 100000);
}

static string_id any_string(struct generator *generator)
{
	static const char *const parts[] = { "main",	     " ", "%41", "=",	 "é",
					     "日本",	     "🔥", "\n",	 "\xff", "\xc3",
					     "\xed\xa0\x80", "" };
	AUTO_BUFFER byte_vec text = { 0 };

	for (uint32_t count = below(generator, 4); count; count--) {
		const char *part = parts[below(generator, ARRAY_SIZE(parts))];

		put_bytes(&text, part, *part ? strlen(part) : 1);
	}
	return catalog_add_bytes(&generator->catalog, text.items, text.count);
}

static frame_id any_frame(struct generator *generator)
{
	uint32_t known = interner_count(&generator->catalog.frames);
	struct module module = { 0 };
	struct frame frame = { 0 };

	if (below(generator, 8))
		return below(generator, known);
	if (below(generator, 3)) {
		module.start = any_number(generator);
		module.end = any_number(generator);
		module.offset = any_number(generator);
		module.path = any_string(generator);
		module.build_id = any_string(generator);
		module.content_hash = any_string(generator);
	}
	frame.module = catalog_add_module(&generator->catalog, &module);
	frame.address = frame.module ? any_number(generator) : 0;
	frame.name = any_string(generator);
	frame.file = any_string(generator);
	frame.line = (uint32_t)any_number(generator);
	frame.column = (uint32_t)any_number(generator);
	frame.kind = (uint16_t)below(generator, FRAME_MARKER + 1);
	frame.inlined = (uint16_t)below(generator, 2);
	return catalog_add_frame(&generator->catalog, &frame);
}

static void encode(struct generator *generator, const frame_id *frames, uint32_t depth)
{
	struct sample sample = { .time_ns = generator->now, .frames = frames, .depth = depth };
	struct process process = { .pid = below(generator, 3) };

	if (below(generator, 2)) {
		process.name = any_string(generator);
		process.executable = any_string(generator);
		process.cgroup = any_string(generator);
		process.container = any_string(generator);
		sample.thread_name = any_string(generator);
		sample.weight_ns = any_number(generator);
		sample.green_thread.id = any_number(generator);
	}
	if (sample.green_thread.id) {
		sample.green_thread.label = any_string(generator);
		sample.green_thread.capability = (uint32_t)any_number(generator);
	}
	sample.process = catalog_add_process(&generator->catalog, &process);
	sample.tid = below(generator, 2) ? below(generator, 3) : (uint32_t)any_number(generator);
	sample.cpu = (uint32_t)any_number(generator);
	eventlog_encode_sample(&generator->encoder, &sample);
	transcribe_sample(&generator->expected, &generator->catalog, &sample);
	vec_push(&generator->sample_ends, generator->log.count);
}

static void start(struct generator *generator, unsigned short number)
{
	*generator = (struct generator){ .state = { 1, number, 7 }, .now = 1750000000123456789 };

	struct stream_info info = {
		.kind = number % (PROFILE_COST_CENTRE + 1),
		.period_ns = any_number(generator),
		.start_ns = generator->now,
		.pid = number % 2 ? 4242 : 0,
		.host = "a host",
		.arguments = (const char *[]){ "prog", "", "two wörds", NULL },
	};

	catalog_init(&generator->catalog);
	eventlog_encoder_init(&generator->encoder, &generator->catalog, &generator->log);
	eventlog_encode_begin(&generator->encoder, &info);
	transcribe_info(&generator->expected, &info);
}

static void take_random_step(struct generator *generator)
{
	frame_id frames[12];
	uint32_t depth = below(generator, below(generator, 2) ? 3 : ARRAY_SIZE(frames));
	struct loss loss = { generator->now, any_number(generator) >> 8, 3, "ring full" };

	switch (below(generator, 16)) {
	case 0:
		eventlog_encode_loss(&generator->encoder, &loss);
		transcribe_loss(&generator->expected, &loss);
		break;
	case 1:
		eventlog_encoder_forget(&generator->encoder);
		catalog_deinit(&generator->catalog);
		catalog_init(&generator->catalog);
		break;
	case 2:
		eventlog_encode_pause(&generator->encoder);
		break;
	case 3:
		any_frame(generator);
		eventlog_encode_definitions(&generator->encoder);
		break;
	default:
		generator->now += below(generator, 3) * 1000;
		generator->encoder.chunk_entries = 1 + below(generator, ARRAY_SIZE(frames));
		for (uint32_t i = 0; i < depth; i++)
			frames[i] = any_frame(generator);
		encode(generator, frames, depth);
	}
}

static void generate(struct generator *generator, unsigned short number, int steps)
{
	start(generator, number);
	while (steps--)
		take_random_step(generator);
	eventlog_encode_end(&generator->encoder);
}

static void discard(struct generator *generator)
{
	eventlog_encoder_forget(&generator->encoder);
	catalog_deinit(&generator->catalog);
	vec_free(&generator->log);
	vec_free(&generator->expected);
	vec_free(&generator->sample_ends);
}

static void assert_reads_back(const struct generator *generator, size_t piece)
{
	struct transcript read =
		transcribe_log(generator->log.items, generator->log.count, piece, DIALECT_UNKNOWN);

	assert_false(read.has_failed);
	assert_false(read.findings.is_cut);
	assert_int_equal(read.findings.malformed + read.findings.other_undefined_ids, 0);
	assert_int_equal(read.text.count, generator->expected.count);
	assert_true(starts_with_bytes(&read.text, &generator->expected));
	vec_free(&read.text);
}

static void reading_undoes_writing_for_any_chunks_and_pieces(void **state)
{
	for (unsigned short number = 0; number < 120; number++) {
		struct generator generator;

		generate(&generator, number, 100);
		assert_reads_back(&generator, SIZE_MAX);
		assert_reads_back(&generator, number + 1U);
		discard(&generator);
	}
}

static void a_log_cut_anywhere_gives_exactly_its_whole_samples(void **state)
{
	struct generator generator;
	size_t whole = 0;

	generate(&generator, 5, 12);
	for (size_t size = 0; size < generator.log.count - 2; size++) {
		struct transcript read =
			transcribe_log(generator.log.items, size, size, DIALECT_UNKNOWN);

		whole += whole < generator.sample_ends.count &&
			 generator.sample_ends.items[whole] == size;
		assert_int_equal(read.samples, whole);
		assert_true(read.findings.is_cut);
		assert_true(!whole || starts_with_bytes(&generator.expected, &read.text));
		vec_free(&read.text);
	}
	assert_true(whole > 5);
	discard(&generator);
}

static void the_deepest_stack_and_overlong_names_survive(void **state)
{
	struct generator generator;
	AUTO_BUFFER byte_vec name = { 0 };
	VEC(frame_id) frames = { 0 };

	start(&generator, 1);
	while (frames.count < 65536)
		vec_push(&frames, any_frame(&generator));
	/* Each length puts the limit of a message at another place within a character. */
	for (int extra = 0; extra < 4; extra++) {
		name.count = 0;
		put_bytes(&name, "xxx", (size_t)extra);
		while (name.count < 70000)
			put_string(&name, "🔥");
		frames.items[extra] = catalog_add_marker(&generator.catalog, buffer_string(&name));
	}
	encode(&generator, frames.items, (uint32_t)frames.count);
	eventlog_encode_end(&generator.encoder);
	assert_reads_back(&generator, 4099);
	vec_free(&frames);
	discard(&generator);
}

static void more_frames_than_the_first_cache_holds_survive(void **state)
{
	struct generator generator;

	start(&generator, 2);
	for (uint32_t i = 0; i < 50000; i++) {
		frame_id frames[] = { catalog_add_frame(&generator.catalog,
							&(struct frame){ .line = i }),
				      below(&generator, i + 1) };
		struct sample sample = { .time_ns = generator.now, .frames = frames, .depth = 2 };

		eventlog_encode_sample(&generator.encoder, &sample);
		transcribe_sample(&generator.expected, &generator.catalog, &sample);
	}
	eventlog_encode_end(&generator.encoder);
	assert_reads_back(&generator, 1 << 16);
	discard(&generator);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reading_undoes_writing_for_any_chunks_and_pieces),
		cmocka_unit_test(a_log_cut_anywhere_gives_exactly_its_whole_samples),
		cmocka_unit_test(the_deepest_stack_and_overlong_names_survive),
		cmocka_unit_test(more_frames_than_the_first_cache_holds_survive),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
