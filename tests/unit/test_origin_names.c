#include "tests/support/scratch_root.h"
#include "tests/support/unit.h"
#include "user/record/origin_names.h"

enum {
	LINES = 4000,
	INDEX_SIZE = LINES * 24,
	SLACK = 16 << 10, /* For the addresses already named. */
};

struct fixture {
	struct catalog catalog;
	struct findings findings;
	struct naming naming;
	struct origin_namer namer;
	struct origin *origins[2];
};

static void write_map(uint32_t pid, int how, const char *text)
{
	AUTO_FREE char *path = xasprintf("tmp/perf-%u.map", pid);

	scratch_write(path, how, text, strlen(text));
}

/* Process P has "P.N" in the first half of the 0x100 bytes from N * 0x100. */
static int set_up(void **state)
{
	struct fixture *f = *state = xcalloc(1, sizeof(*f));

	catalog_init(&f->catalog);
	f->naming = (struct naming){ &f->catalog, &f->findings, .generation = 1 };
	f->namer.naming = &f->naming;
	for (uint32_t pid = 0; pid < ARRAY_SIZE(f->origins); pid++) {
		AUTO_BUFFER byte_vec text = { 0 };

		for (unsigned int line = 1; line <= LINES; line++)
			put_format(&text, "%x00 80 %u.%u\n", line, pid, line);
		write_map(pid, O_TRUNC, buffer_string(&text));
		f->origins[pid] = xcalloc(1, sizeof(struct origin));
		*f->origins[pid] = (struct origin){ .root = root_ref(scratch_root()),
						    .innermost_pid = pid,
						    .uid = getuid() };
	}
	return 0;
}

static int tear_down(void **state)
{
	AUTO_FREE struct fixture *f = *state;

	for (size_t pid = 0; pid < ARRAY_SIZE(f->origins); pid++)
		origin_retire(&f->namer, f->origins[pid]);
	assert_int_equal(f->namer.memory, 0);
	origin_namer_deinit(&f->namer);
	findings_deinit(&f->findings);
	catalog_deinit(&f->catalog);
	return 0;
}

/* Names a batch of one sample, whose addresses are given in hex. */
static void check_names(struct fixture *f, size_t pid, const char *addresses, const char *expected)
{
	struct message message = { MESSAGE_SAMPLE, .sample.origin = f->origins[pid] };
	AUTO_BUFFER byte_vec batch = { 0 };
	AUTO_BUFFER byte_vec names = { 0 };

	vec_extend(&batch, sizeof(message));
	for (char *at = (char *)addresses; *at; message.sample.depth++) {
		struct raw_frame frame = { strtoull(at, &at, 16), .kind = RAW_GENERATED };

		put_bytes(&batch, &frame, sizeof(frame));
	}
	memcpy(batch.items, &message, sizeof(message));
	f->naming.messages = &batch;
	f->naming.batch++;
	origin_process(&f->namer, f->origins[pid]);
	for (size_t i = 0; i < message.sample.depth; i++) {
		uint64_t address = message_frames((const void *)batch.items)[i].address;
		frame_id id = origin_generated_frame(&f->namer, f->origins[pid], address);

		put_format(&names, "%s%s", i ? " " : "",
			   catalog_string(&f->catalog, catalog_frame(&f->catalog, id)->name));
	}
	f->naming.messages = NULL;
	assert_string_equal(buffer_string(&names), expected);
}

static void names_do_not_depend_on_the_budget(void **state)
{
	struct fixture *f = *state;

	for (f->namer.budget = 0; f->namer.budget <= 2 * INDEX_SIZE;
	     f->namer.budget += 2 * INDEX_SIZE) {
		write_map(0, O_TRUNC, "100 300 wide\n200 10 inner\n");
		check_names(f, 0, "3ff 200 210 100 400 200",
			    "wide inner wide wide [generated code] inner");
		write_map(0, O_APPEND, "1f0 11 newer\n300 10 unfini");
		check_names(f, 0, "201 200 300 1ef", "inner newer wide wide");
		write_map(0, O_APPEND, "shed\n");
		check_names(f, 0, "300 ffffffffffffffff", "unfinished [generated code]");
	}
}

static void maps_share_the_budget(void **state)
{
	struct fixture *f = *state;

	f->namer.budget = INDEX_SIZE + SLACK;
	check_names(f, 0, "100", "0.1");
	check_names(f, 1, "fa07f 100 180", "1.4000 1.1 [generated code]");
	assert_in_range(f->namer.memory, INDEX_SIZE, f->namer.budget);
}

static void an_idle_map_makes_way(void **state)
{
	struct fixture *f = *state;

	f->namer.budget = 3 * INDEX_SIZE / 2;
	check_names(f, 0, "100", "0.1");
	write_map(1, O_APPEND, "100 1 last\n");
	check_names(f, 1, "100", "last");

	size_t with_first_index = f->namer.memory;

	f->naming.batch += 100;
	check_names(f, 1, "200", "1.2");
	assert_int_equal(f->namer.memory, with_first_index + 24);
	check_names(f, 0, "200", "0.2");
}

static void a_deleted_map_is_given_up_and_read_again(void **state)
{
	struct fixture *f = *state;

	f->namer.budget = 3 * INDEX_SIZE;
	check_names(f, 0, "100", "0.1");
	check_names(f, 1, "100", "1.1");
	assert_int_equal(unlinkat(scratch_fd, "tmp/perf-0.map", 0), 0);
	assert_int_equal(origin_namer_give_up(&f->namer, 1), 0);
	assert_in_range(f->namer.memory, INDEX_SIZE, INDEX_SIZE + SLACK);

	size_t held = f->namer.memory;

	assert_int_equal(origin_namer_give_up(&f->namer, held + 7), 7);
	assert_int_equal(f->namer.memory, 0);
	check_names(f, 0, "100 300", "0.1 0.3");
	assert_in_range(f->namer.memory, INDEX_SIZE, INDEX_SIZE + SLACK);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(names_do_not_depend_on_the_budget, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(maps_share_the_budget, set_up, tear_down),
		cmocka_unit_test_setup_teardown(an_idle_map_makes_way, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_deleted_map_is_given_up_and_read_again, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
