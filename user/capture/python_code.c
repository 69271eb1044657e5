#include "user/capture/python_code.h"

#include "user/base/text.h"

enum {
	GENERATION_SIZE = 8 << 20,
	INSTRUCTION_SIZE = 2,
	NO_LINE_IN_3_10 = -128,
	/* Bytes of a file name that are not UTF-8 are kept as these lone surrogates. */
	FIRST_ESCAPED_BYTE = 0xdc80,
	LAST_ESCAPED_BYTE = 0xdcff,
};

/* The first byte of an entry in the location table of 3.11 and later. */
enum {
	ENTRY_START = 0x80,
	FORM_ONE_LINE = 10, /* And the next two, for one and two lines further on. */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LINE = 15,
};

static char *decode_string(struct cursor characters, unsigned int width)
{
	byte_vec text = { 0 };

	while (cursor_left(&characters)) {
		uint32_t point = width == 4   ? cursor_le32(&characters)
				 : width == 2 ? cursor_le16(&characters)
					      : cursor_u8(&characters);

		if (point >= FIRST_ESCAPED_BYTE && point <= LAST_ESCAPED_BYTE)
			put_byte(&text, (uint8_t)point);
		else
			put_utf8(&text, point);
	}
	put_byte(&text, 0);
	return (char *)text.items;
}

static void add_span(struct python_function *function, uint32_t size, uint32_t line)
{
	uint32_t start = function->spans.count ? vec_last(&function->spans)->end : 0;

	if ((int32_t)line < 0)
		line = 0;
	if (function->spans.count && vec_last(&function->spans)->line == line)
		vec_last(&function->spans)->end += size;
	else if (size)
		vec_push(&function->spans, (struct line_span){ start + size, line });
}

/* Pairs of a size and a step. In 3.9 the step follows its instructions, and the last has none. */
static void read_pairs(struct python_function *function, struct cursor table, bool is_3_9)
{
	uint32_t line = function->first_line;

	while (cursor_left(&table) >= 2) {
		uint8_t size = cursor_u8(&table);
		int8_t step = (int8_t)cursor_u8(&table);

		if (!is_3_9 && step == NO_LINE_IN_3_10) {
			add_span(function, size, 0);
			continue;
		}
		add_span(function, size, is_3_9 ? line : line + (uint32_t)step);
		line += (uint32_t)step;
	}
	if (is_3_9)
		add_span(function, INT32_MAX, line);
}

/* Six bits a byte, the lowest first; the lowest bit of all is the sign. */
static uint32_t read_signed_step(struct cursor *table)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned int shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint32_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

static void read_locations(struct python_function *function, struct cursor table)
{
	uint32_t line = function->first_line;

	while (cursor_left(&table)) {
		uint8_t first = cursor_u8(&table);
		unsigned int form = first >> 3 & 15;

		if (!(first & ENTRY_START)) /* A column of the entry before. */
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_signed_step(&table);
		else if (form >= FORM_ONE_LINE && form != FORM_NO_LINE)
			line += form - FORM_ONE_LINE;
		add_span(function, (first % 8 + 1) * INSTRUCTION_SIZE,
			 form == FORM_NO_LINE ? 0 : line);
	}
}

struct python_function *python_function_create(const struct code_description *description)
{
	const struct python_code *code = &description->code;
	struct python_function *function = xcalloc(1, sizeof(*function));

	function->name = decode_string(description->name, code->name_width);
	function->file = decode_string(description->file, code->file_width);
	function->first_line = code->first_line > 0 ? code->first_line : 0;
	if (!code->has_lines)
		return function;
	if (code->minor_version <= 10)
		read_pairs(function, description->lines, code->minor_version == 9);
	else
		read_locations(function, description->lines);
	return function;
}

void python_function_destroy(struct python_function *function)
{
	if (!function)
		return;
	vec_free(&function->spans);
	free(function->name);
	free(function->file);
	free(function);
}

uint32_t python_function_line(const struct python_function *function, int32_t instruction)
{
	size_t low = 0;

	if (instruction < 0)
		return function->first_line;
	for (size_t high = function->spans.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (function->spans.items[middle].end <= (uint32_t)instruction)
			low = middle + 1;
		else
			high = middle;
	}
	return low < function->spans.count ? function->spans.items[low].line : 0;
}

static void free_generation(struct intmap *generation)
{
	intmap_for_each(entry, generation)
		python_function_destroy(entry->pointer);
	intmap_free(generation);
}

void python_functions_deinit(struct python_functions *functions)
{
	free_generation(&functions->young);
	free_generation(&functions->old);
}

struct python_function *python_functions_add(struct python_functions *functions, uint64_t hash,
					     struct python_function *function)
{
	if (functions->young_bytes > GENERATION_SIZE) {
		free_generation(&functions->old);
		*functions = (struct python_functions){ .old = functions->young };
	}
	python_function_destroy(intmap_get_pointer(&functions->young, hash));
	intmap_put_pointer(&functions->young, hash, function);
	functions->young_bytes += sizeof(*function) + strlen(function->name) +
				  strlen(function->file) +
				  function->spans.capacity * sizeof(struct line_span);
	return function;
}

struct python_function *python_functions_find(struct python_functions *functions, uint64_t hash)
{
	struct python_function *function = intmap_get_pointer(&functions->young, hash);

	if (function || !(function = intmap_get_pointer(&functions->old, hash)))
		return function;
	intmap_remove(&functions->old, hash);
	return python_functions_add(functions, hash, function);
}
