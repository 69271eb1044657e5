#include "symbolize/dwarf_sections.h"

#include <gelf.h>

static const char *const section_names[DWARF_SECTION_COUNT] = {
	[DWARF_INFO] = ".debug_info",	      [DWARF_ABBREV] = ".debug_abbrev",
	[DWARF_LINE] = ".debug_line",	      [DWARF_STR] = ".debug_str",
	[DWARF_LINE_STR] = ".debug_line_str", [DWARF_STR_OFFSETS] = ".debug_str_offsets",
	[DWARF_ADDR] = ".debug_addr",	      [DWARF_RANGES] = ".debug_ranges",
	[DWARF_RNGLISTS] = ".debug_rnglists",
};

enum {
	/* libdw spends a kilobyte or two on each unit, however small. */
	MAX_UNITS = 1 << 18,
	NAME_SIZE = 32,
	NAME_TABLE_INDEX = 1,
	FIRST_DWARF_INDEX = 2,
};

/* An ELF file whose sections are a byte long, until libelf is pointed at their real contents. */
struct elf_headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[FIRST_DWARF_INDEX + DWARF_SECTION_COUNT];
	char names[FIRST_DWARF_INDEX + DWARF_SECTION_COUNT][NAME_SIZE];
};

static void name_section(char *name, size_t section, bool is_split)
{
	snprintf(name, NAME_SIZE, "%s%s", section_names[section], is_split ? ".dwo" : "");
}

bool image_has_dwarf(const struct image *image)
{
	struct section_header section;

	return (image_find_section(image, ".debug_info", &section) ||
		image_find_section(image, ".zdebug_info", &section)) &&
	       section.type != SHT_NOBITS && section.size;
}

/* libdw 0.188 trusts the last string to end inside its section. */
static struct cursor whole_strings(struct cursor bytes)
{
	while (cursor_left(&bytes) && bytes.end[-1])
		bytes.end--;
	return bytes;
}

int dwarf_sections_read(struct dwarf_sections *sections, struct image *image, bool is_split)
{
	sections->image = image_ref(image);
	sections->is_split = is_split;
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		char name[NAME_SIZE];

		name_section(name, i, is_split);
		sections->bytes[i] = image_unpacked_section(image, name, &sections->unpacked[i]);
		if (sections->bytes[i].failed)
			return fail("%s is unusable: %s", name, error_message());
	}
	sections->bytes[DWARF_STR] = whole_strings(sections->bytes[DWARF_STR]);
	sections->bytes[DWARF_LINE_STR] = whole_strings(sections->bytes[DWARF_LINE_STR]);
	return 0;
}

static struct elf_headers *make_headers(const struct dwarf_sections *sections)
{
	struct elf_headers *headers = xcalloc(1, sizeof(*headers));

	headers->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shoff = offsetof(struct elf_headers, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = ARRAY_SIZE(headers->sections),
		.e_shstrndx = NAME_TABLE_INDEX,
	};
	headers->sections[NAME_TABLE_INDEX] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct elf_headers, names),
		.sh_size = sizeof(headers->names),
	};
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		size_t index = FIRST_DWARF_INDEX + i;

		if (!cursor_left(&sections->bytes[i]))
			continue;
		name_section(headers->names[index], i, sections->is_split);
		headers->sections[index] = (Elf64_Shdr){
			.sh_name = (Elf64_Word)(index * NAME_SIZE),
			.sh_type = SHT_PROGBITS,
			.sh_size = 1,
		};
	}
	return headers;
}

static void point_at(Elf_Data *data, struct cursor bytes)
{
	if (!data)
		return;
	data->d_buf = (void *)bytes.at;
	data->d_size = cursor_left(&bytes);
}

int dwarf_sections_begin(struct dwarf_sections *sections)
{
	struct cursor units = sections->bytes[DWARF_INFO];

	for (size_t count = 0; cursor_left(&units); count++) {
		if (count == MAX_UNITS)
			return fail("it has more than %d units", MAX_UNITS);
		cursor_take(&units, dwarf_read_length(&units));
	}
	elf_version(EV_CURRENT);
	sections->elf_headers = make_headers(sections);
	sections->elf = elf_memory(sections->elf_headers, sizeof(struct elf_headers));
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
		Elf_Scn *section = elf_getscn(sections->elf, FIRST_DWARF_INDEX + i);

		/* Releases of libdw differ in which of the two they read. */
		point_at(elf_getdata(section, NULL), sections->bytes[i]);
		point_at(elf_rawdata(section, NULL), sections->bytes[i]);
	}
	sections->dwarf = dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL);
	return sections->dwarf ? 0 : fail("libdw says \"%s\"", dwarf_errmsg(-1));
}

void dwarf_sections_free(struct dwarf_sections *sections)
{
	dwarf_end(sections->dwarf);
	elf_end(sections->elf);
	free(sections->elf_headers);
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		vec_free(&sections->unpacked[i]);
	image_unref(sections->image);
	*sections = (struct dwarf_sections){ 0 };
}

size_t dwarf_sections_memory(const struct dwarf_sections *sections)
{
	size_t size = 0;

	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		size += sections->unpacked[i].capacity;
	return size;
}
