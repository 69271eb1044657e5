/* The input is an executable file, which is searched for GHC's runtime and for CPython. */
#include "tests/fuzz/fuzz.h"
#include "user/capture/python_binary.h"
#include "user/unwind/haskell_code.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct image *image = image_from_memory(data, size);
	struct arena *arena = arena_create(-1);
	struct unwind_table table = { 0 };
	struct rts_functions functions;
	const char *note = NULL;

	if (image && !unwind_table_build(&table, image, arena)) {
		AUTO_FREE struct python_binary *python = python_binary_create(&table, &note);

		if (python)
			python_binary_role(python, table.start);
		holds_haskell_code(image_span_at(image, table.start));
		rts_functions_find(image, &functions);
	}
	unwind_table_free(&table, arena);
	arena_destroy(arena);
	image_unref(image);
	return 0;
}
