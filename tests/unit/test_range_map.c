#include "symbolize/range_map.h"
#include "tests/support/unit.h"

static void the_greatest_value_wins_everywhere(void **state)
{
	enum {
		SPACE = 200
	};
	unsigned int seed = 1;

	for (int round = 0; round < 500; round++) {
		struct range_map map = { 0 };
		uint64_t expected[SPACE] = { 0 };

		for (int i = rand_r(&seed) % 40; i > 0; i--) {
			uint64_t start = rand_r(&seed) % SPACE;
			uint64_t end = round % 2 ? (uint64_t)rand_r(&seed) % SPACE
						 : start + rand_r(&seed) % 9;
			uint64_t value = 1 + rand_r(&seed) % 20;

			range_map_add(&map, start, end, value);
			for (uint64_t at = start; at < end && at < SPACE; at++)
				expected[at] = value > expected[at] ? value : expected[at];
			if (i == 7)
				range_map_finish(&map);
		}
		range_map_finish(&map);
		for (uint64_t at = 0; at < SPACE; at++) {
			const struct range *range = range_map_find(&map, at);

			assert_int_equal(range ? range->value : 0, expected[at]);
		}
		range_map_free(&map);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_greatest_value_wins_everywhere) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
