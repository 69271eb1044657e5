#include "symbolize/go_table.h"

#include <ctype.h>
#include <elf.h>
#include <sys/param.h>

#include "symbolize/pointers.h"
#include "symbolize/text.h"

#define MAGIC_GO_1_18 0xfffffff0
#define MAGIC_GO_1_20 0xfffffff1
#define NO_OFFSET UINT32_MAX

/* Words of the runtime's moduledata structure. */
enum {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
	MODULE_FUNCTION_DATA_LAST = 48,
};

enum {
	MAX_HEADER_SIZE = 256,
	FUNCTION_ROW_SIZE = 8,
	PC_DATA_INLINE_INDEX = 2,
	FUNCTION_DATA_INLINE_TREE = 3,
};

static uint32_t u32_at(struct cursor array, uint64_t index)
{
	struct cursor in = cursor_from(array, index * sizeof(uint32_t));
	uint32_t value = cursor_le32(&in);

	return in.failed ? NO_OFFSET : value;
}

static bool read_header(struct cursor header, struct go_table *table)
{
	struct cursor in = header;
	uint32_t magic = cursor_le32(&in);
	uint16_t padding = cursor_le16(&in);

	table->has_start_lines = magic == MAGIC_GO_1_20;
	table->instruction_size = cursor_u8(&in);
	if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || padding ||
	    !table->instruction_size || cursor_u8(&in) != sizeof(uint64_t))
		return false;
	table->function_count = cursor_le64(&in);
	cursor_le64(&in); /* The number of files. */
	cursor_le64(&in); /* The start of the text, until Go 1.26. */
	table->names = cursor_from(header, cursor_le64(&in));
	table->unit_files = cursor_from(header, cursor_le64(&in));
	table->file_names = cursor_from(header, cursor_le64(&in));
	table->steps = cursor_from(header, cursor_le64(&in));
	table->functions = cursor_from(header, cursor_le64(&in));
	return !in.failed &&
	       table->function_count < cursor_left(&table->functions) / FUNCTION_ROW_SIZE;
}

static uint64_t find_function_data(struct pointers *pointers, struct image_span module,
				   const struct go_table *table)
{
	struct image_span section = image_section(pointers->image, ".gopclntab");

	if (!table->has_start_lines)
		return pointers_word(pointers, module, MODULE_FUNCTION_DATA_1_18);
	/* From Go 1.26 it is inside the table's section, which finds it even if the field moves. */
	for (size_t i = MODULE_FUNCTION_DATA_1_20;
	     table->minor_version >= 26 && i <= MODULE_FUNCTION_DATA_LAST; i++) {
		uint64_t address = pointers_word(pointers, module, i);

		if (address - section.address < cursor_left(&section.bytes))
			return address;
	}
	return pointers_word(pointers, module, MODULE_FUNCTION_DATA_1_20);
}

/*
 * An external linker may merge the table into another section, so it is found through moduledata,
 * which begins with a pointer to the header and one to the names just after that.
 */
static bool search_for_module(struct pointers *pointers, struct image_span data,
			      struct go_table *table)
{
	const struct image *image = pointers->image;

	for (data = image_span_from(data, -data.address % 8); cursor_left(&data.bytes);
	     data = image_span_from(data, sizeof(uint64_t))) {
		uint64_t header = pointers_word(pointers, data, MODULE_HEADER);

		if (!header ||
		    pointers_word(pointers, data, MODULE_NAMES) - header - 1 >= MAX_HEADER_SIZE ||
		    !read_header(image_span_at(image, header).bytes, table))
			continue;
		table->text = pointers_word(pointers, data, MODULE_TEXT);
		table->function_data =
			image_span_at(image, find_function_data(pointers, data, table)).bytes;
		return true;
	}
	return false;
}

static unsigned int read_minor_version(struct cursor build_info)
{
	enum {
		VERSION_OFFSET = 32,
		MAX_VERSION_LENGTH = 128
	};
	struct cursor in = cursor_from(build_info, VERSION_OFFSET);
	uint64_t length = cursor_uleb(&in);
	const char *text = cursor_take(&in, length);
	const char *found = text && length <= MAX_VERSION_LENGTH
				    ? memmem(text, length, "go1.", strlen("go1."))
				    : NULL;
	unsigned int minor = 0;

	if (found)
		for (found += strlen("go1."); found < text + length && isdigit((uint8_t)*found);)
			minor = minor * 10 + (unsigned int)(*found++ - '0');
	return minor;
}

bool go_table_open(const struct image *image, struct go_table *table)
{
	struct cursor build_info = image_section(image, ".go.buildinfo").bytes;
	CLEANUP(pointers_free) struct pointers pointers = { .image = image };

	*table = (struct go_table){ .minor_version = read_minor_version(build_info) };
	if (!cursor_left(&build_info) || !image_is_64_bit(image))
		return false;
	if (!search_for_module(&pointers, image_section(image, ".go.module"), table) &&
	    !search_for_module(&pointers, image_section(image, ".noptrdata"), table)) {
		table->function_count = 0;
		return false;
	}
	table->minor_version = MAX(table->minor_version, table->has_start_lines ? 20U : 18U);
	return true;
}

static uint64_t entry_of(const struct go_table *table, size_t index)
{
	return table->text + u32_at(table->functions, 2 * index);
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *function)
{
	struct cursor in = cursor_from(table->functions, u32_at(table->functions, 2 * index + 1));

	function->entry = table->text + cursor_le32(&in);
	function->end = entry_of(table, index + 1);
	function->name = string_at(table->names, cursor_le32(&in));
	cursor_le32(&in); /* The size of the arguments. */
	cursor_le32(&in); /* Where deferred calls return. */
	function->sp_steps = cursor_le32(&in);
	function->file_steps = cursor_le32(&in);
	function->line_steps = cursor_le32(&in);

	uint64_t pc_data_count = cursor_le32(&in);

	function->first_file = cursor_le32(&in);
	if (table->has_start_lines)
		cursor_le32(&in);
	cursor_u8(&in); /* An id whose meaning changes between releases. */
	function->flags = cursor_u8(&in);
	cursor_u8(&in);

	uint64_t data_count = cursor_u8(&in);
	struct cursor pc_data = cursor_split(&in, pc_data_count * sizeof(uint32_t));
	struct cursor data = cursor_split(&in, data_count * sizeof(uint32_t));

	function->inline_steps = u32_at(pc_data, PC_DATA_INLINE_INDEX);
	function->inline_tree = u32_at(data, FUNCTION_DATA_INLINE_TREE);
	return index < table->function_count && !in.failed &&
	       function->entry == entry_of(table, index) && function->entry <= function->end;
}

static bool find_function(const struct go_table *table, uint64_t address,
			  struct go_function *function)
{
	size_t low = 0;

	for (size_t high = table->function_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (entry_of(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && go_table_function(table, low - 1, function) && address < function->end;
}

static struct go_steps steps_at(const struct go_table *table, const struct go_function *function,
				uint32_t offset)
{
	return (struct go_steps){
		.end = function->entry,
		.value = -1,
		.in = offset ? cursor_from(table->steps, offset) : (struct cursor){ 0 },
		.limit = function->end,
		.instruction_size = table->instruction_size,
	};
}

struct go_steps go_sp_steps(const struct go_table *table, const struct go_function *function)
{
	return steps_at(table, function, function->sp_steps);
}

bool go_steps_next(struct go_steps *steps)
{
	uint32_t zigzag = (uint32_t)cursor_uleb(&steps->in);
	uint64_t length = (uint64_t)(uint32_t)cursor_uleb(&steps->in) * steps->instruction_size;

	/* Every step advances, so the work is bounded by the function's size. */
	if ((!zigzag && steps->started) || !length || steps->end >= steps->limit)
		return false;
	steps->started = true;
	steps->value = (int32_t)((uint32_t)steps->value + (-(zigzag & 1) ^ zigzag >> 1));
	steps->start = steps->end;
	steps->end += MIN(length, steps->limit - steps->end);
	return true;
}

static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t offset, uint64_t address)
{
	for (struct go_steps steps = steps_at(table, function, offset); go_steps_next(&steps);)
		if (address < steps.end)
			return steps.value;
	return -1;
}

static struct go_position position_at(const struct go_table *table,
				      const struct go_function *function, uint64_t address)
{
	int32_t file = value_at(table, function, function->file_steps, address);
	int32_t line = value_at(table, function, function->line_steps, address);
	struct go_position position = { .function = function->name };

	if (file >= 0 && line >= 0) {
		uint32_t name = u32_at(table->unit_files, (uint64_t)function->first_file + file);

		position.file = string_at(table->file_names, name);
		position.line = (uint32_t)line;
	}
	return position;
}

/* Each row of the tree has the callee's name and then an address that stands for the call. */
static struct cursor inlined_call(const struct go_table *table, const struct go_function *function,
				  uint64_t index)
{
	uint64_t name_field = table->has_start_lines ? index * 16 + 4 : index * 20 + 12;

	return cursor_from(table->function_data, function->inline_tree + name_field);
}

size_t go_table_positions(const struct go_table *table, uint64_t address,
			  struct go_position *positions, size_t capacity)
{
	struct go_function function;
	int32_t previous = INT32_MAX;

	if (!find_function(table, address, &function) || !function.name[0])
		return 0;
	for (size_t count = 0; count < capacity; count++) {
		int32_t index =
			function.inline_tree == NO_OFFSET
				? -1
				: value_at(table, &function, function.inline_steps, address);

		positions[count] = position_at(table, &function, address);
		/* Without a line this is padding or C code, which the table does not describe. */
		if (index < 0)
			return count || positions[0].file ? count + 1 : 0;

		struct cursor call = inlined_call(table, &function, (uint64_t)index);

		positions[count].function = string_at(table->names, cursor_le32(&call));
		address = function.entry + cursor_le32(&call);
		/* A caller comes before its callee in the tree. */
		if (call.failed || index >= previous || !positions[count].function[0])
			return 0;
		previous = index;
	}
	return 0;
}
