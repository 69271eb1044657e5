#include "symbolize/plt.h"

#include <elf.h>
#include <sys/param.h>

#include "symbolize/elf_symbols.h"
#include "symbolize/text.h"

#define X86_ENDBR64 "\xf3\x0f\x1e\xfa"
#define X86_BND_PREFIX "\xf2"
#define X86_MOVE_TO_R11 "\x41\xbb"
#define X86_JUMP_THROUGH_SLOT "\xff\x25"
#define X86_PUSH "\x68"

#define ARM_BTI_C 0xd503245f
#define ARM_ADRP_X16_MASK 0x9f00001f
#define ARM_ADRP_X16 0x90000010
#define ARM_LDR_X17_MASK 0xffc003ff
#define ARM_LDR_X17 0xf9400211

enum {
	X86_SHORT_STUB = 8,
	X86_STUB = 16,
	ARM_INSTRUCTION = 4,
	ARM_LONGEST_STUB = 24,
};

static bool has_stubs(const struct section_header *section)
{
	return section->flags & SHF_EXECINSTR &&
	       (starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt"));
}

struct plt_extent plt_find_extent(const struct image *image)
{
	struct plt_extent extent = { .start = UINT64_MAX };
	struct section_header section;

	for (size_t i = 1; image_section_header(image, i, &section); i++)
		if (has_stubs(&section))
			extent = (struct plt_extent){ MIN(extent.start, section.address),
						      MAX(extent.end,
							  section.address + section.size) };
	return extent;
}

static struct image_span find_stubs(const struct image *image, uint64_t address)
{
	struct section_header section;

	for (size_t i = 1; image_section_header(image, i, &section); i++)
		if (address - section.address < section.size && has_stubs(&section))
			return (struct image_span){ section.bytes, section.address };
	return (struct image_span){ 0 };
}

bool plt_holds(const struct image *image, struct plt_extent extent, uint64_t address)
{
	if (address < extent.start || address >= extent.end)
		return false;

	struct image_span stubs = find_stubs(image, address);

	return cursor_left(&stubs.bytes) != 0;
}

static bool skip(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(code) >= size && !memcmp(code->at, bytes, size) &&
	       cursor_take(code, size);
}

static bool is_short_x86_stub(struct cursor code)
{
	return skip(&code, X86_JUMP_THROUGH_SLOT) && cursor_take(&code, sizeof(int32_t)) &&
	       (skip(&code, "\x66\x90") || skip(&code, "\xcc\xcc"));
}

static uint64_t x86_slot(const struct image *image, struct image_span stubs, uint64_t offset)
{
	struct cursor code = cursor_from(stubs.bytes, offset - offset % X86_SHORT_STUB);

	if (!is_short_x86_stub(code))
		code = cursor_from(stubs.bytes, offset - offset % X86_STUB);
	skip(&code, X86_ENDBR64);
	/* With branch tracking, a stub's first-call half stands apart and has only an index. */
	if (skip(&code, X86_PUSH)) {
		struct cursor relocation = cursor_from(image_section(image, ".rela.plt").bytes,
						       cursor_le32(&code) * sizeof(Elf64_Rela));

		return cursor_le64(&relocation);
	}
	if (skip(&code, X86_MOVE_TO_R11))
		cursor_le32(&code);
	skip(&code, X86_BND_PREFIX);
	if (!skip(&code, X86_JUMP_THROUGH_SLOT))
		return 0;

	int32_t distance = (int32_t)cursor_le32(&code);

	return stubs.address + (uint64_t)(code.at - stubs.bytes.at) + (uint64_t)distance;
}

static uint64_t arm_slot(struct image_span stubs, uint64_t offset)
{
	struct cursor here = cursor_from(stubs.bytes, offset);

	if (cursor_le32(&here) == ARM_BTI_C)
		offset += ARM_INSTRUCTION;
	for (uint64_t back = 0; back < ARM_LONGEST_STUB && back <= offset;
	     back += ARM_INSTRUCTION) {
		struct cursor code = cursor_from(stubs.bytes, offset - back);
		uint32_t adrp = cursor_le32(&code);
		uint32_t load = cursor_le32(&code);

		if ((adrp & ARM_ADRP_X16_MASK) != ARM_ADRP_X16 ||
		    (load & ARM_LDR_X17_MASK) != ARM_LDR_X17)
			continue;

		uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
		int64_t distance = (int64_t)((uint64_t)pages << 43) >> 31;

		return ((stubs.address + offset - back) & ~UINT64_C(0xfff)) + (uint64_t)distance +
		       (load >> 10 & 0xfff) * sizeof(uint64_t);
	}
	return 0;
}

static bool find_relocation(const struct image *image, const char *section, uint64_t slot,
			    struct plt_target *target)
{
	struct cursor entries = image_section(image, section).bytes;

	while (cursor_left(&entries)) {
		uint64_t address = cursor_le64(&entries);
		uint64_t symbol = ELF64_R_SYM(cursor_le64(&entries));

		target->resolver = cursor_le64(&entries);
		if (address == slot) {
			struct symbol_table symbols = symbol_table_find(image, SHT_DYNSYM);

			target->symbol = symbol ? symbol_table_get(&symbols, symbol).name : NULL;
			return !target->symbol || target->symbol[0];
		}
	}
	return false;
}

bool plt_find_target(const struct image *image, uint64_t address, struct plt_target *target)
{
	struct image_span stubs = find_stubs(image, address);
	uint64_t offset = address - stubs.address;
	uint64_t slot = 0;

	if (image_machine(image) == EM_X86_64)
		slot = x86_slot(image, stubs, offset);
	else if (image_machine(image) == EM_AARCH64)
		slot = arm_slot(stubs, offset - offset % ARM_INSTRUCTION);
	return slot && (find_relocation(image, ".rela.plt", slot, target) ||
			find_relocation(image, ".rela.iplt", slot, target) ||
			find_relocation(image, ".rela.dyn", slot, target));
}
