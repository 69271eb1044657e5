/* The input is a length, an ELF file of that length, and a second file that goes with it. */
#include <sys/param.h>

#include "symbolize/symbolize.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/scratch_root.h"

enum {
	LOOKUPS = 96,
	/* So little that even the seeds' sections are read in pages, and their indexes dropped. */
	SCANT_MEMORY = 3000,
};

static void look_up_across_the_code(struct symbol_file *file, const struct image *image)
{
	uint64_t start, end, offset, address;

	image_code_extent(image, &start, &end, &offset);
	image_address_of_mapping(image, offset, end - start, &address);
	for (uint64_t i = 0; i < LOOKUPS; i++) {
		const struct source_frame *frames;
		size_t count =
			symbol_file_lookup(file, start + (end - start) * i / LOOKUPS, &frames);

		while (count--) {
			touch_string(frames[count].name);
			touch_string(frames[count].file);
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor rest = cursor_over(data, size);
	size_t length = cursor_le32(&rest);
	struct cursor first = cursor_split(&rest, MIN(length, cursor_left(&rest)));
	struct image *image = image_from_memory(first.at, cursor_left(&first));

	if (!image)
		return 0;
	scratch_write("program.dwp", O_TRUNC, rest.at, cursor_left(&rest));

	for (size_t memory = 0; memory <= SCANT_MEMORY; memory += SCANT_MEMORY) {
		struct symbolizer *symbolizer =
			symbolizer_create(&(struct symbolizer_options){ .memory = memory });
		struct symbol_file *file =
			symbol_file_create(symbolizer, image, "/program", scratch_root());

		look_up_across_the_code(file, image);
		symbol_file_destroy(file);
		symbolizer_destroy(symbolizer);
	}
	image_unref(image);
	return 0;
}
