/*
 * Prints what is made of code objects. Each line of input is a minor version, a first line, a name,
 * a source file, a size of bytecode and a line table in hex. Each line of output is the qualified
 * name or "-", and the line of each instruction.
 */
#include "user/capture/python_code.h"

#include "user/capture/procfs.h"
#include "user/capture/python_source.h"

static char *next_word(char **rest)
{
	return strsep(rest, "\t\n");
}

static long next_number(char **rest)
{
	return strtol(next_word(rest), NULL, 10);
}

static void describe(char *rest)
{
	struct code_description description = { .code.has_lines = true };
	AUTO_BUFFER byte_vec source = { 0 };
	AUTO_BUFFER byte_vec table = { 0 };

	description.code.minor_version = next_number(&rest);
	description.code.first_line = (int32_t)next_number(&rest);

	const char *name = next_word(&rest);
	const char *text = read_small_file(next_word(&rest), &source) ?: "";
	long size = next_number(&rest);

	for (const char *hex = next_word(&rest); *hex; hex += 2)
		put_byte(&table, strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16));
	description.lines = cursor_over(table.items, table.count);

	struct python_function *function = python_function_create(&description);
	AUTO_FREE char *qualified =
		python_qualified_name(cursor_over(text, strlen(text)), name, function->first_line);

	fputs(qualified ?: "-", stdout);
	for (int32_t instruction = 0; instruction < size; instruction += 2)
		printf(" %u", python_function_line(function, instruction));
	putchar('\n');
	python_function_destroy(function);
}

int main(void)
{
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0)
		describe(line);
	return 0;
}
