#include "tests/support/unit.h"

#include "user/base/heap.h"
#include "user/base/interner.h"
#include "user/base/intmap.h"

/* Among this many, some thirty pairs share the 32 bits of hash that the interner keeps. */
static void values_that_hash_alike_get_ids_of_their_own(void **state)
{
	const struct interned batch[] = { { "new", 3 },
					  { (uint64_t[]){ 9, 7 }, 16 },
					  { "new", 3 } };
	struct interner interner = { 0 };
	uint32_t ids[ARRAY_SIZE(batch)];

	for (int pass = 0; pass < 2; pass++)
		for (uint64_t id = 0; id < 500000; id++)
			assert_int_equal(interner_add(&interner, (uint64_t[]){ id, 7 }, 16), id);
	assert_int_equal(interner_find(&interner, "", 0), INTERNER_ABSENT);
	interner_add_batch(&interner, batch, ARRAY_SIZE(batch), ids);
	assert_memory_equal(ids, ((uint32_t[]){ 500000, 9, 500000 }), sizeof(ids));
	interner_free(&interner);
}

static size_t count_homes(const struct intmap *map, const uint64_t *keys, size_t count)
{
	struct intmap homes = { 0 };

	for (size_t i = 0; i < count; i++)
		intmap_put(&homes, intmap_home(map, keys[i]), 1);
	count = homes.count;
	intmap_free(&homes);
	return count;
}

static void numbers_that_crowd_a_map_in_one_run_do_not_in_another(void **state)
{
	const struct intmap map = { .capacity = 4096 };
	uint64_t keys[256];

	for (uint64_t key = 0, found = 0; found < ARRAY_SIZE(keys); key++)
		if (!intmap_home(&map, key))
			keys[found++] = key;
	assert_int_equal(count_homes(&map, keys, ARRAY_SIZE(keys)), 1);
	hash_key[0] = hash_key[2];
	hash_key[1] = hash_key[3];
	assert_in_range(count_homes(&map, keys, ARRAY_SIZE(keys)), 200, 256);
}

static void a_heap_gives_time_order_and_then_rank(void **state)
{
	time_heap heap = { 0 };
	struct heap_item last = { 0 };
	size_t taken = 0;

	for (uint64_t rank = 1; rank <= 100; rank++)
		heap_push(&heap, (struct heap_item){ rank * 37 % 10, .rank = rank });
	for (; heap.count; taken++) {
		assert_true(heap_is_earlier(&last, heap.items));
		last = heap.items[0];
		if (last.time < 10)
			heap_postpone_first(&heap, last.time + 10);
		else
			heap_remove_first(&heap);
	}
	assert_int_equal(taken, 200);
	vec_free(&heap);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_that_hash_alike_get_ids_of_their_own),
		cmocka_unit_test(numbers_that_crowd_a_map_in_one_run_do_not_in_another),
		cmocka_unit_test(a_heap_gives_time_order_and_then_rank),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
