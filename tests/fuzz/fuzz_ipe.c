/* The input is a GHC program's data, at addresses so small that mutation finds valid pointers. */
#include "symbolize/ipe.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/elf_builder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint8_t code[63];
	const struct test_section sections[] = {
		{ ".text", 1, PF_X, code, sizeof(code) },
		{ ".data", sizeof(code) + 1, PF_W, data, size },
		{ ".rodata", 1 << 24, PF_R, data, size },
	};
	struct image *image = build_image(sections, ARRAY_SIZE(sections));
	struct ipe_table *table = ipe_table_create(image);

	for (uint64_t address = 0; table && address <= sizeof(code); address++) {
		struct ipe_entry entry;

		if (ipe_table_find_id(table, address, &entry) ||
		    ipe_table_describe(table, address, false, &entry)) {
			touch_string(entry.table_name);
			touch_string(entry.label);
			touch_string(entry.module);
			touch_string(entry.location);
		}
	}
	ipe_table_destroy(table);
	image_unref(image);
	return 0;
}
