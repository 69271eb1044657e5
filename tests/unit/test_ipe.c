#include <zstd.h>

#include "symbolize/ipe.h"
#include "tests/support/elf_builder.h"
#include "tests/support/unit.h"

enum {
	TEXT = 0x1000000,
	CONSTANTS = 0x2000000,
	DATA = 0x3000000,
	FUNCTION = 14,
	RETURN_POINT = 53,
	NODE_ID = 9,
};

#define BLOCK_MAGIC UINT64_C(0x4950450049504500)

struct layout {
	int release; /* 906 for GHC 9.6. */
	bool is_compressed;
};

static const struct {
	uint64_t info_pointer;
	const char *name;
	uint32_t type;
	const char *label;
	const char *span;
} entries[] = {
	{ TEXT + 0x300, "last_info", FUNCTION, "last", "9:1-4" },
	{ TEXT + 0x100, "$wfib_info", FUNCTION, "fib", "4:1-9" },
	{ TEXT + 0x200, "block_c1_info", RETURN_POINT, "", "" },
};

struct program {
	byte_vec constants;
	byte_vec data;
};

static void put(byte_vec *out, uint64_t value, size_t size)
{
	vec_append(out, &value, size);
}

static uint64_t put_string(byte_vec *strings, const char *text)
{
	return append_aligned(strings, text, strlen(text) + 1);
}

static void put_entry(byte_vec *out, byte_vec *strings, size_t i, int release)
{
	AUTO_FREE char *type = xasprintf("%u", entries[i].type);
	AUTO_FREE char *location = xasprintf("Fib.hs:%s", entries[i].span);
	uint64_t base = release == 902 ? CONSTANTS : 0;
	size_t size = release == 902 ? 8 : 4;

	if (release <= 906)
		put(out, entries[i].info_pointer, 8);
	put(out, base + put_string(strings, entries[i].name), size);
	put(out, release >= 910 ? entries[i].type : base + put_string(strings, type), size);
	put(out, base + put_string(strings, "Int"), size);
	put(out, base + put_string(strings, entries[i].label), size);
	if (release < 910)
		put(out, base + put_string(strings, "Main"), size);
	if (release > 902)
		put(out, put_string(strings, "Fib.hs"), size);
	put(out, base + put_string(strings, release > 902 ? entries[i].span : location), size);
	if (release == 906 || release == 908)
		put(out, 0, size);
}

static void put_block(struct program *program, const byte_vec *block, const struct layout *layout)
{
	uint8_t packed[1024];

	put(&program->data, CONSTANTS + program->constants.count, 8);
	put(&program->data, block->count, 8);
	if (layout->release > 914)
		put(&program->constants, BLOCK_MAGIC, 8);
	if (layout->is_compressed)
		vec_append(&program->constants, packed,
			   ZSTD_compress(packed, sizeof(packed), block->items, block->count, 1));
	else
		vec_append(&program->constants, block->items, block->count);
}

static void put_node_with_arrays(struct program *program, const struct layout *layout)
{
	byte_vec records = { 0 };
	byte_vec strings = { 0 };

	put(&program->data, 0, 8);
	if (layout->release > 914)
		put(&program->data, NODE_ID, 8);
	put(&program->data, layout->is_compressed, 8);
	put(&program->data, ARRAY_SIZE(entries), 8);
	put(&program->data, CONSTANTS, 8);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		put(&program->constants, entries[i].info_pointer, 8);
		put_entry(&records, &strings, i, layout->release);
	}

	uint64_t module = put_string(&strings, "Main");

	put_block(program, &records, layout);
	put_block(program, &strings, layout);
	if (layout->release >= 910)
		put(&program->data, module << 32, 8);
	vec_free(&records);
	vec_free(&strings);
}

/* Frees the program. */
static struct ipe_table *table_of(struct program *program)
{
	static const uint8_t code[0x400];
	const struct test_section sections[] = {
		{ ".text", TEXT, PF_X, code, sizeof(code) },
		{ ".rodata", CONSTANTS, PF_R, program->constants.items, program->constants.count },
		{ ".data", DATA, PF_W, program->data.items, program->data.count },
	};
	struct image *image = build_image(sections, ARRAY_SIZE(sections));
	struct ipe_table *table = ipe_table_create(image);

	image_unref(image);
	vec_free(&program->constants);
	vec_free(&program->data);
	return table;
}

static struct ipe_table *build_table(const struct layout *layout)
{
	struct program program = { 0 };

	put(&program.data, 0, 8);
	put(&program.data, 0, 8);
	if (layout->release == 906) {
		put(&program.data, 0, 8);
		put(&program.data, CONSTANTS, 8);
		put(&program.data, ARRAY_SIZE(entries), 8);
	}
	for (size_t i = 0; layout->release <= 906 && i < ARRAY_SIZE(entries); i++)
		put_entry(&program.data, &program.constants, i, layout->release);
	if (layout->release > 906)
		put_node_with_arrays(&program, layout);
	return table_of(&program);
}

static const char *label_at(struct ipe_table *table, uint64_t offset, bool is_info_pointer)
{
	struct ipe_entry entry;

	return ipe_table_describe(table, TEXT + offset, is_info_pointer, &entry) ? entry.label
										 : "none";
}

static void every_layout_is_read(void **state)
{
	static const struct layout layouts[] = { { 902, false }, { 906, false }, { 908, false },
						 { 908, true },	 { 910, false }, { 910, true },
						 { 916, false }, { 916, true } };

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		struct ipe_table *table = build_table(&layouts[i]);
		uint64_t id =
			layouts[i].release > 914 ? (uint64_t)NODE_ID << 32 | 1 : TEXT + 0x100 - 16;
		struct ipe_entry entry;

		assert_true(ipe_table_find_id(table, id, &entry));
		assert_string_equal(entry.table_name, "$wfib_info");
		assert_string_equal(entry.module, "Main");
		assert_string_equal(entry.location, "Fib.hs:4:1-9");
		assert_false(ipe_table_find_id(table, id + 8, &entry));

		assert_string_equal(label_at(table, 0x0ff, false), "none");
		assert_string_equal(label_at(table, 0x101, false), "fib");
		assert_string_equal(label_at(table, 0x101, true), "none");
		assert_string_equal(label_at(table, 0x200, true), "fib");
		assert_string_equal(label_at(table, 0x300, false), "last");
		assert_string_equal(label_at(table, 0x380, false), "none");
		ipe_table_destroy(table);
	}
}

static void nodes_that_share_an_array_take_little_memory(void **state)
{
	enum {
		COUNT = 1000
	};
	struct program program = { 0 };

	for (size_t i = 0; i < COUNT; i++) {
		const uint64_t node[] = { 0,	     0,		COUNT,
					  CONSTANTS, CONSTANTS, COUNT * UINT64_C(32),
					  CONSTANTS, 1 };

		put(&program.constants, TEXT + i, 8);
		vec_append(&program.data, node, sizeof(node));
	}

	struct ipe_table *table = table_of(&program);

	assert_in_range(ipe_table_memory(table), 1, 256 << 10);
	ipe_table_destroy(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_layout_is_read),
		cmocka_unit_test(nodes_that_share_an_array_take_little_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
