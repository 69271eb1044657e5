#include "symbolize/dwarf_lines.h"

#include <dwarf.h>
#include <sys/param.h>

#include "symbolize/text.h"

struct program {
	struct dwarf_lines *lines;
	struct dwarf_context *context;
	struct section_reader reader;
	struct dwarf_format format;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	uint8_t operand_counts[UINT8_MAX];

	uint64_t address;
	struct dwarf_position position;
	size_t first_row; /* Of this sequence. */
	bool is_discarded;
};

static int check(struct program *program)
{
	program->context->work++;
	if (program->reader.in.failed)
		return fail("a line table is corrupt");
	return dwarf_check_limits(program->context, dwarf_lines_memory(program->lines));
}

static void add_path(dwarf_paths *paths, struct dwarf_path path)
{
	if (paths->count < DWARF_NO_FILE)
		vec_push(paths, path);
}

/* Before DWARF 5, a list ends with an empty name and its items are counted from one. */
static int read_old_paths(struct program *program, dwarf_paths *paths, dwarf_string first)
{
	struct section_reader *reader = &program->reader;

	add_path(paths, (struct dwarf_path){ .name = first });
	while (!check(program)) {
		uint64_t offset = section_reader_offset(reader);
		struct dwarf_path path = { .name = dwarf_string_from(DW_FORM_string, offset,
								     DWARF_LINE) };

		if (!section_reader_skip_string(reader))
			return 0;
		program->context->work += (int64_t)(section_reader_offset(reader) - offset) / 8;
		if (paths == &program->lines->files) {
			struct cursor *in = section_reader_next(reader);

			path.directory = cursor_uleb(in);
			cursor_uleb(in); /* Time. */
			cursor_uleb(in); /* Size. */
		}
		add_path(paths, path);
	}
	return -1;
}

static int read_paths(struct program *program, dwarf_paths *paths)
{
	struct section_reader *reader = &program->reader;
	uint8_t column_count = cursor_u8(section_reader_next(reader));
	uint64_t contents[UINT8_MAX];
	uint16_t forms[UINT8_MAX];

	for (size_t i = 0; i < column_count; i++) {
		contents[i] = cursor_uleb(section_reader_next(reader));
		forms[i] = (uint16_t)cursor_uleb(&reader->in);
	}
	for (uint64_t left = cursor_uleb(section_reader_next(reader)); left; left--) {
		uint64_t offset = section_reader_offset(reader);
		struct dwarf_path path = { 0 };

		for (size_t i = 0; i < column_count; i++) {
			uint16_t form = forms[i];
			uint64_t value = dwarf_read_value(reader, program->format, &form);

			if (contents[i] == DW_LNCT_path)
				path.name = dwarf_string_from(form, value, DWARF_LINE);
			else if (contents[i] == DW_LNCT_directory_index)
				path.directory = value;
		}
		program->context->work +=
			column_count + (int64_t)(section_reader_offset(reader) - offset) / 8;
		if (check(program))
			return -1;
		add_path(paths, path);
	}
	return 0;
}

static int read_header(struct program *program, const struct dwarf_unit *unit)
{
	struct section_reader *reader = &program->reader;
	struct dwarf_lines *lines = program->lines;
	struct cursor *in = &reader->in;

	dwarf_enter(reader, &program->format);
	if (program->format.version >= 5)
		cursor_take(in, 2); /* The sizes of an address and of a segment selector. */

	uint64_t header_size = dwarf_read_number(in, program->format.offset_size);
	uint64_t header_end = section_reader_offset(reader) + header_size;

	program->instruction_size = cursor_u8(in);
	/* From DWARF 4 the operations in an instruction; then whether rows begin statements. */
	cursor_take(in, program->format.version >= 4 ? 2 : 1);
	program->line_base = (int8_t)cursor_u8(in);
	program->line_range = cursor_u8(in);
	program->opcode_base = cursor_u8(in);
	for (size_t i = 1; i < program->opcode_base; i++)
		program->operand_counts[i] = cursor_u8(section_reader_next(reader));
	if (!program->line_range)
		cursor_fail(in);
	if (program->format.version >= 5
		    ? read_paths(program, &lines->directories) || read_paths(program, &lines->files)
		    : read_old_paths(program, &lines->directories, unit->directory) ||
			      read_old_paths(program, &lines->files, 0))
		return -1;
	section_reader_skip(reader, header_end - section_reader_offset(reader));
	return check(program);
}

static void begin_sequence(struct program *program)
{
	program->address = 0;
	program->position = (struct dwarf_position){ .line = 1, .file = 1 };
	program->first_row = program->lines->rows.count;
	program->is_discarded = false;
}

/* Of several rows at one address the last counts, and a row that repeats the last is not kept. */
static void add_row(struct program *program)
{
	struct dwarf_lines *lines = program->lines;
	uint64_t address = program->address - program->context->code_start;
	struct dwarf_row *last =
		lines->rows.count > program->first_row ? vec_last(&lines->rows) : NULL;

	if (!last && !dwarf_is_code(program->context, program->address, program->address + 1))
		program->is_discarded = true;
	if (program->is_discarded || address > UINT32_MAX || (last && address < last->address))
		return;
	if (program->address >= program->context->window_end)
		return;
	if (last &&
	    (address == last->address || program->address <= program->context->window_start))
		last->position = program->position;
	else if (!last || memcmp(&last->position, &program->position, sizeof(last->position)) != 0)
		vec_push(&lines->rows, { (uint32_t)address, program->position });
}

static void end_sequence(struct program *program)
{
	struct dwarf_lines *lines = program->lines;
	uint64_t code_start = program->context->code_start;
	uint64_t first = program->first_row;

	if (program->address <= program->context->window_start)
		lines->rows.count = first;
	if (lines->rows.count > first && lines->rows.count <= UINT32_MAX)
		range_map_add(&lines->sequences, code_start + lines->rows.items[first].address,
			      MIN(program->address, code_start + UINT32_MAX),
			      first << 32 | (lines->rows.count - first));
	begin_sequence(program);
}

static void run_extended(struct program *program, struct cursor *in)
{
	uint64_t size = cursor_uleb(in);
	uint8_t opcode = size ? cursor_u8(in) : 0;

	if (opcode == DW_LNE_set_address && size <= 1 + sizeof(uint64_t)) {
		program->address = dwarf_read_number(in, size - 1);
		return;
	}
	if (opcode == DW_LNE_end_sequence)
		end_sequence(program);
	section_reader_skip(&program->reader, size ? size - 1 : 0);
}

static void advance(struct program *program, uint64_t instructions)
{
	program->address += instructions * program->instruction_size;
}

static void run_opcode(struct program *program)
{
	struct cursor *in = section_reader_next(&program->reader);
	struct dwarf_position *position = &program->position;
	uint8_t opcode = cursor_u8(in);
	uint64_t operand;

	if (opcode >= program->opcode_base) {
		opcode -= program->opcode_base;
		advance(program, opcode / program->line_range);
		position->line += (uint32_t)(program->line_base + opcode % program->line_range);
		add_row(program);
		return;
	}
	switch (opcode) {
	case 0:
		run_extended(program, in);
		break;
	case DW_LNS_copy:
		add_row(program);
		break;
	case DW_LNS_advance_pc:
		advance(program, cursor_uleb(in));
		break;
	case DW_LNS_advance_line:
		position->line += (uint32_t)cursor_sleb(in);
		break;
	case DW_LNS_set_file:
		operand = cursor_uleb(in);
		position->file = (uint16_t)MIN(operand, DWARF_NO_FILE);
		break;
	case DW_LNS_set_column:
		operand = cursor_uleb(in);
		position->column = operand > UINT16_MAX ? 0 : (uint16_t)operand;
		break;
	case DW_LNS_const_add_pc:
		advance(program, (UINT8_MAX - program->opcode_base) / program->line_range);
		break;
	case DW_LNS_fixed_advance_pc:
		program->address += cursor_le16(in);
		break;
	default:
		program->context->work += program->operand_counts[opcode];
		for (size_t i = 0; i < program->operand_counts[opcode]; i++)
			cursor_uleb(section_reader_next(&program->reader));
	}
}

int dwarf_lines_read(struct dwarf_lines *lines, const struct dwarf_unit *unit)
{
	struct program program = {
		.lines = lines,
		.context = unit->file->context,
		.reader = section_reader_at(&unit->file->sections[DWARF_LINE],
					    unit->bases[DWARF_LINE]),
		.format = unit->format,
	};

	if (unit->bases[DWARF_LINE] == DWARF_NO_OFFSET)
		return 0;
	if (read_header(&program, unit))
		return -1;
	for (begin_sequence(&program); section_reader_has_more(&program.reader);) {
		run_opcode(&program);
		if (check(&program))
			return -1;
	}
	range_map_finish(&lines->sequences);
	return 0;
}

void dwarf_lines_free(struct dwarf_lines *lines)
{
	vec_free(&lines->directories);
	vec_free(&lines->files);
	vec_free(&lines->rows);
	range_map_free(&lines->sequences);
}

size_t dwarf_lines_memory(const struct dwarf_lines *lines)
{
	return (lines->directories.count + lines->files.count) * sizeof(struct dwarf_path) +
	       lines->rows.count * sizeof(struct dwarf_row) + range_map_memory(&lines->sequences);
}

struct dwarf_position dwarf_lines_find(const struct dwarf_lines *lines,
				       const struct dwarf_unit *unit, uint64_t address)
{
	const struct range *sequence = range_map_find(&lines->sequences, address);

	if (!sequence)
		return (struct dwarf_position){ .file = DWARF_NO_FILE };

	const struct dwarf_row *row = &lines->rows.items[sequence->value >> 32];

	address -= unit->file->context->code_start;
	for (size_t count = (uint32_t)sequence->value; count > 1; count -= count / 2)
		if (row[count / 2].address <= address)
			row += count / 2;
	return row->position;
}

/* Drops each "./" and doubled slash. A ".." stays, since it may follow a link. */
static char *tidy_path(char *path)
{
	char *out = path;

	for (const char *in = path; *in;) {
		if ((out == path || out[-1] == '/') && starts_with(in, "./"))
			in += 1 + strspn(in + 1, "/");
		else if (out > path && out[-1] == '/' && *in == '/')
			in++;
		else
			*out++ = *in++;
	}
	*out = 0;
	return path;
}

static void put_in_directory(char **path, const char *directory)
{
	if (!directory || **path == '/')
		return;

	AUTO_FREE char *relative = *path;

	*path = xasprintf("%s/%s", directory, relative);
}

char *dwarf_lines_path(const struct dwarf_lines *lines, const struct dwarf_unit *unit,
		       uint16_t number)
{
	const struct dwarf_path *file =
		number < lines->files.count ? &lines->files.items[number] : NULL;
	char *path = file ? dwarf_string_read(unit, file->name) : NULL;

	if (!path)
		return NULL;
	if (file->directory < lines->directories.count) {
		AUTO_FREE char *directory =
			dwarf_string_read(unit, lines->directories.items[file->directory].name);

		put_in_directory(&path, directory);
	}

	AUTO_FREE char *top = path[0] == '/' ? NULL : dwarf_string_read(unit, unit->directory);

	/* Distributions build in relative directories, which the path has already if at all. */
	if (top && top[0] == '/')
		put_in_directory(&path, top);
	return tidy_path(path);
}
