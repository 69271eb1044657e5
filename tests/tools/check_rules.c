/*
 * check_rules table|scan FILE: compares our rules with libdw's reading of the same file's CFI, at
 * both ends of each of libdw's rows. "table" checks the unwind table. "scan" checks the rules that
 * come from the instructions alone. Prints the counts, and the first addresses that differ.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>

#include "user/unwind/cfi_program.h"
#include "user/unwind/code_scan.h"
#include "user/unwind/table.h"

struct counts {
	size_t same;
	size_t without_rule;
	size_t different;
};

/* 0 if the value is still in its register; false if it is anywhere but a slot. */
static bool saved_at(Dwarf_Frame *frame, int column, int64_t *offset)
{
	Dwarf_Op storage[3];
	Dwarf_Op *ops;
	size_t count;

	*offset = 0;
	if (dwarf_frame_register(frame, column, storage, &ops, &count))
		return false;
	if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
		*offset = (int64_t)ops[1].number;
	return !count || *offset;
}

static bool is_root(Dwarf_Frame *frame, int column)
{
	Dwarf_Op storage[3];
	Dwarf_Op *ops;
	size_t count;

	return !dwarf_frame_register(frame, column, storage, &ops, &count) && !count && ops;
}

static struct rule expected_rule(Dwarf_Frame *frame, uint64_t address)
{
	bool is_signal;
	int column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	int64_t saved_return, saved_fp;
	Dwarf_Op *cfa;
	size_t count;

	if (dwarf_frame_cfa(frame, &cfa, &count) || !count)
		return rule_of_kind(RULE_NONE);
	if (is_signal || is_root(frame, column))
		return rule_of_kind(is_signal ? RULE_SIGNAL : RULE_ROOT);
	if (!saved_at(frame, column, &saved_return))
		return rule_of_kind(RULE_GENERAL);
	if (count == 2 && cfa[0].atom == DW_OP_breg0 + COLUMN_FP && cfa[1].atom == DW_OP_deref)
		return rule_from_offsets(RULE_FP_INDIRECT, (int64_t)cfa[0].number, saved_return, 0);
	if (!saved_at(frame, COLUMN_FP, &saved_fp))
		return rule_of_kind(RULE_GENERAL);
	if (count == 1 && (cfa->number == COLUMN_SP || cfa->number == COLUMN_FP) &&
	    cfa->atom == DW_OP_bregx)
		return rule_from_offsets(cfa->number == COLUMN_SP ? RULE_SP : RULE_FP,
					 (int64_t)cfa->number2, saved_return, saved_fp);
	if (count == 1 && cfa->atom == DW_OP_bregx && cfa->number < COLUMN_COUNT)
		return rule_from_offsets(RULE_REGISTER + saved_position_of(cfa->number),
					 (int64_t)cfa->number2, saved_return, saved_fp);
	if (count == 7 && cfa[2].atom == DW_OP_lit8 && cfa[3].atom == DW_OP_mul)
		return rule_from_offsets(RULE_SP_INDEXED +
						 saved_position_of(cfa[1].atom - DW_OP_breg0),
					 (int64_t)cfa[0].number, saved_return, saved_fp);
	if (count == 3 && cfa[0].atom == DW_OP_breg0 + COLUMN_SP && cfa[1].atom == DW_OP_deref &&
	    cfa[2].number == 8)
		return rule_from_offsets(RULE_SP_INDIRECT, (int64_t)cfa[0].number, saved_return,
					 saved_fp);
	if (count == 9 && cfa[1].atom == DW_OP_breg16) /* The PLT. */
		return rule_from_offsets(
			RULE_SP, address % 16 >= cfa[4].atom - (uint64_t)DW_OP_lit0 ? 16 : 8, -8,
			0);
	return rule_of_kind(RULE_GENERAL);
}

/* A frame can be found from sp or from fp, and a register that was restored is also in its slot. */
static bool may_be_equivalent(struct rule ours, struct rule expected)
{
	if (ours.kind > RULE_FP || expected.kind > RULE_FP)
		return expected.kind > RULE_FP;
	return ours.kind != expected.kind ||
	       (ours.offset == expected.offset &&
		(ours.fp_slot == expected.fp_slot || !ours.fp_slot || !expected.fp_slot));
}

static void compare(const struct unwind_table *table, Dwarf_Frame *frame, uint64_t address,
		    bool is_scan, struct counts *counts)
{
	struct rule expected = expected_rule(frame, address);
	struct rule ours = unwind_table_rule(table, address);

	if (ours.bits == expected.bits || (is_scan && may_be_equivalent(ours, expected)))
		counts->same++;
	else if (ours.kind == (is_scan ? RULE_NONE : RULE_GENERAL)) /* Neither can be wrong. */
		counts->without_rule++;
	else if (counts->different++ < 20)
		fprintf(stderr, "%#" PRIx64 ": ours %016llx, libdw's %016llx\n", address, ours.bits,
			expected.bits);
}

/* The same file with nothing that says where its CFI is. */
static struct image *without_cfi(const struct image *image)
{
	struct cursor bytes = image_bytes(image);
	size_t size = cursor_left(&bytes);
	AUTO_FREE uint8_t *copy = memcpy(xcalloc(size, 1), bytes.at, size);
	struct cursor cfi = image_section(image, ".eh_frame").bytes;

	memset(copy + (cfi.at - bytes.at), 0, cursor_left(&cfi));
	return image_from_memory(copy, size);
}

static struct counts compare_all(const struct unwind_table *table, Dwarf_CFI *cfi, bool is_scan)
{
	struct counts counts = { 0 };

	for (uint64_t address = table->start, end; address < table->end; address = end) {
		Dwarf_Frame *frame;

		end = address + 1;
		if (dwarf_cfi_addrframe(cfi, address, &frame))
			continue;
		dwarf_frame_info(frame, NULL, &end, NULL);
		compare(table, frame, address, is_scan, &counts);
		if (!is_scan)
			compare(table, frame, end - 1, is_scan, &counts);
		free(frame);
	}
	return counts;
}

int main(int argc, char **argv)
{
	AUTO_CLOSE int fd = argc == 3 ? open(argv[2], O_RDONLY) : -1;
	struct image *image = fd < 0 ? NULL : image_open(fd);

	if (!image)
		return 2;
	elf_version(EV_CURRENT);

	bool is_scan = !strcmp(argv[1], "scan");
	struct image *subject = is_scan ? without_cfi(image) : image_ref(image);
	struct arena *arena = arena_create(-1);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	struct unwind_table table;

	if (unwind_table_build(&table, subject, arena))
		tell_user("%s", error_message());

	struct counts counts = compare_all(&table, cfi, is_scan);

	printf("%zu %zu %zu\n", counts.same, counts.without_rule, counts.different);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	unwind_table_free(&table, arena);
	arena_destroy(arena);
	image_unref(subject);
	image_unref(image);
	return 0;
}
