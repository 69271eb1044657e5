/* The parts of capture that need no privilege, checked against plain models on seeded input. */
#include "tests/support/unit.h"
#include "user/capture/cgroups.h"
#include "user/capture/mappings.h"
#include "user/capture/requirements.h"

enum {
	ADDRESSES = 64,
	ROUNDS = 5000,
};

static unsigned int seed = 1;

static unsigned int below(unsigned int limit)
{
	return (unsigned int)rand_r(&seed) % limit;
}

static void kernels_that_can_freeze_are_refused(void **state)
{
	static const struct {
		const char *release;
		const char *version;
		const char *refusal;
	} kernels[] = {
		{ "5.15.0-91-generic", "#101-Ubuntu SMP", "too old" },
		{ "6.0.19", "#1 SMP", "too old" },
		{ "6.1.35", "#1 SMP", "freeze" },
		{ "6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)", "freeze" },
		{ "6.2.0-39-generic", "#40-Ubuntu SMP", "freeze" },
		{ "6.3.9-arch1-1", "#1 SMP", "freeze" },
		{ "6.1.36", "#1 SMP", NULL },
		{ "6.1.0-18-amd64", "#1 SMP Debian 6.1.76-1 (2024-02-01)", NULL },
		{ "6.3.10", "#1 SMP", NULL },
		{ "6.4-rc7", "#1 SMP", NULL },
		{ "7.0.0", "#1 SMP", NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		int result = require_kernel_named(kernels[i].release, kernels[i].version);

		assert_int_equal(result, kernels[i].refusal ? -1 : 0);
		if (kernels[i].refusal)
			assert_non_null(strstr(error_message(), kernels[i].refusal));
	}
}

static void the_innermost_container_counts(void **state)
{
#define ID(digit) digit digit digit digit digit digit digit digit
	AUTO_FREE char *nested =
		container_of_cgroup("/docker/" ID("aaaaaaaa") "/kubepods/pod1:"
							      "cri-containerd:" ID("bbbbbbbb"));

	assert_string_equal(nested, ID("bbbbbbbb"));
	assert_null(container_of_cgroup("/crio-conmon-" ID("aaaaaaaa") ".scope"));
	assert_null(container_of_cgroup("/" ID("aaaaaaaa") "0"));
	assert_null(container_of_cgroup("/user.slice/session-3.scope"));
}

static void the_last_mapping_of_an_address_holds(void **state)
{
	uint64_t model[ADDRESSES] = { 0 };
	mapping_list mappings = { 0 };

	for (uint64_t round = 1; round <= ROUNDS; round++) {
		uint64_t start = below(ADDRESSES);
		uint64_t end = start + 1 + below(ADDRESSES - start) / (1 + below(8));
		struct mapping_report report = { start, end, .inode = below(4) ? round : 0,
						 .path = "/x" };

		mappings_remove(&mappings, start, end);
		if (report.inode)
			mappings_insert(&mappings,
					(struct mapping){ start, end,
							  .file = mapped_file_create(&report, 0) });
		for (uint64_t address = 0; address < ADDRESSES; address++) {
			const struct mapping *found = mappings_find(&mappings, address);

			if (address >= start && address < end)
				model[address] = report.inode;
			assert_int_equal(found ? found->file->report.inode : 0, model[address]);
		}
	}
	mappings_clear(&mappings);
}

static void a_table_gives_back_the_rows_put_in(void **state)
{
	enum {
		CODE_SIZE = 8 * TABLE_BLOCK_SIZE
	};
	struct arena *arena = arena_create(-1);

	for (int round = 0; round < 200; round++) {
		static struct rule rules[CODE_SIZE];
		static uint64_t starts[CODE_SIZE];
		struct unwind_table table = { .start = 0x1234,
					      .end = 0x1234 + CODE_SIZE - below(9) };
		unsigned int sparseness = 1 + below(2 << below(11));
		struct rule rule = { 0 };
		uint64_t start = 0;
		struct rows rows;

		rows_init(&rows, table.start, table.end);
		for (uint64_t at = table.start; at < table.end; at++) {
			if (!start || !below(sparseness)) {
				bool starts_function = !start || !below(4);

				rule = rule_from_offsets(RULE_SP, 8 + 8 * below(5), -8, 0);
				start = starts_function ? at : start;
				rows_add(&rows, at, rule, starts_function);
			}
			rules[at - table.start] = rule;
			starts[at - table.start] = start;
		}
		assert_int_equal(unwind_table_store(&table, &rows, arena), 0);
		for (uint64_t at = table.start; at < table.end; at++) {
			assert_int_equal(unwind_table_rule(&table, at).bits,
					 rules[at - table.start].bits);
			assert_int_equal(unwind_table_function_start(&table, at),
					 starts[at - table.start]);
		}
		rows_deinit(&rows);
		unwind_table_free(&table, arena);
	}
	arena_destroy(arena);
}

static void a_map_holds_what_was_put_and_not_removed(void **state)
{
	uint64_t model[ADDRESSES] = { 0 };
	struct intmap map = { 0 };

	for (uint64_t round = 1; round <= ROUNDS; round++) {
		uint64_t key = below(ADDRESSES);

		model[key] = below(2) ? round : 0;
		if (model[key])
			intmap_put(&map, key << 20, round);
		else
			intmap_remove(&map, key << 20);
		for (key = 0; key < ADDRESSES; key++)
			assert_int_equal(intmap_get(&map, key << 20), model[key]);
	}
	intmap_free(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_that_can_freeze_are_refused),
		cmocka_unit_test(the_innermost_container_counts),
		cmocka_unit_test(the_last_mapping_of_an_address_holds),
		cmocka_unit_test(a_table_gives_back_the_rows_put_in),
		cmocka_unit_test(a_map_holds_what_was_put_and_not_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
