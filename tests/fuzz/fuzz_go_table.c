/* The input is the body of a Go function table; a header and a module are made around it. */
#include "symbolize/go_table.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/elf_builder.h"

enum {
	TABLE = 0x10000,
	MODULE = 0x1000,
	HEADER_SIZE = 72,
};

static void read_table(const struct go_table *table)
{
	struct go_position positions[16];
	struct go_function function;

	for (size_t i = 0; i < table->function_count; i++) {
		if (!go_table_function(table, i, &function))
			continue;
		touch_string(function.name);
		for (struct go_steps sp = go_sp_steps(table, &function); go_steps_next(&sp);) {
			size_t count = go_table_positions(table, sp.start, positions,
							  ARRAY_SIZE(positions));

			if (sp.start < function.entry || sp.end > function.end)
				abort();
			while (count--) {
				touch_string(positions[count].function);
				touch_string(positions[count].file);
			}
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over(data, size);
	uint64_t header[HEADER_SIZE / 8] = { 0x08010000fffffff0 | cursor_u8(&in) % 2,
					     cursor_u8(&in) % 8 };
	uint64_t module[48] = { TABLE, TABLE + HEADER_SIZE, [38] = TABLE, [40] = TABLE };
	struct cursor version = cursor_split(&in, 8);
	char build_info[40] = "";
	byte_vec bytes = { 0 };
	struct go_table table;

	memcpy(build_info + 32, version.at ?: data, cursor_left(&version));
	for (size_t i = 4; i < ARRAY_SIZE(header); i++)
		header[i] = HEADER_SIZE + cursor_u8(&in);
	vec_append(&bytes, header, sizeof(header));
	vec_append(&bytes, in.at, cursor_left(&in));

	const struct test_section sections[] = {
		{ ".go.buildinfo", 0, 0, build_info, sizeof(build_info) },
		{ ".noptrdata", MODULE, PF_W, module, sizeof(module) },
		{ ".gopclntab", TABLE, PF_R, bytes.items, bytes.count },
	};
	struct image *image = build_image(sections, ARRAY_SIZE(sections));

	if (go_table_open(image, &table))
		read_table(&table);
	image_unref(image);
	vec_free(&bytes);
	return 0;
}
