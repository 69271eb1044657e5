/* The input is a code object's name and line table, and the source file that it names. */
#include "tests/fuzz/fuzz.h"
#include "user/capture/python_code.h"
#include "user/capture/python_source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	struct code_description description = { .code.has_lines = true };

	description.code.minor_version = 9 + cursor_u8(&input) % 3;
	description.code.name_width = description.code.file_width = cursor_u8(&input) % 8;
	description.code.first_line = cursor_u8(&input) - 1;
	description.name = cursor_split(&input, cursor_u8(&input) % 8);
	description.file = description.lines = input;

	struct python_function *function = python_function_create(&description);
	AUTO_FREE char *name = python_qualified_name(input, function->name, function->first_line);

	touch_string(name);
	touch_string(function->file);
	for (int32_t instruction = -2; instruction < 64; instruction += 2)
		python_function_line(function, instruction);
	python_function_destroy(function);
	return 0;
}
