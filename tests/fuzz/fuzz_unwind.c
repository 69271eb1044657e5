/* The input is an ELF file. Its table is built, and the file itself is then walked as a stack. */
#include "tests/fuzz/fuzz.h"
#include "user/unwind/finish.h"

enum {
	WALKS = 64,
	DEPTH = 16,
	STACK_ADDRESS = 0x7000000,
};

static enum walk_status locate(void *context, uint64_t pc, struct code_place *place)
{
	struct unwind_table *table = context;

	*place = (struct code_place){ table,
				      .address = table->start + pc % (table->end - table->start) };
	unwind_table_function_start(table, place->address);
	return WALK_GOES_ON;
}

static void walk_across_the_code(struct unwind_table *table, const uint8_t *data, size_t size)
{
	__u64 saved[SAVED_REGISTER_COUNT];
	struct stack stack = { 0 };
	address_vec frames = { 0 };

	vec_push(&stack.pieces, { STACK_ADDRESS, size, data });
	for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
		saved[i] = STACK_ADDRESS + size / 16 * 8;
	for (uint64_t i = 0; i < WALKS; i++) {
		saved[SAVED_PC] = (table->end - table->start) * i / WALKS;
		frames.count = 0;
		finish_walk(&(struct unfinished_walk){ .frame = first_frame(saved),
						       .saved = saved,
						       .stack = &stack,
						       .max_depth = DEPTH,
						       .locate = locate,
						       .context = table },
			    &frames);
	}
	vec_free(&stack.pieces);
	vec_free(&frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct image *image = image_from_memory(data, size);

	if (!image)
		return 0;

	struct arena *arena = arena_create(-1);
	struct unwind_table table;

	if (!unwind_table_build(&table, image, arena))
		walk_across_the_code(&table, data, size);
	unwind_table_free(&table, arena);
	arena_destroy(arena);
	image_unref(image);
	return 0;
}
