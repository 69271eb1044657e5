#include "user/unwind/references.h"

#include "bpf/abi.h"

#ifdef ARCH_X86_64
enum {
	OPCODE_CALL = 0xe8,
	OPCODE_JUMP = 0xe9,
	OPCODE_ESCAPE = 0x0f,
	OPCODE_BRANCH = 0x80, /* After the escape, with the condition in the low four bits. */
	OPCODE_LEA = 0x8d,
	OPCODE_MOVE_CONSTANT = 0xb8, /* With the register in the low three bits. */
	MODRM_MASK = 0xc7,
	MODRM_RELATIVE = 0x05,
};

static void search(struct cursor code, uint64_t address, reference_vec *found)
{
	for (uint8_t before = 0; cursor_left(&code) > sizeof(uint32_t); address++) {
		uint8_t byte = cursor_u8(&code);
		struct cursor rest = code;
		uint32_t operand = cursor_le32(&rest);

		if (byte == OPCODE_CALL || byte == OPCODE_JUMP ||
		    (before == OPCODE_ESCAPE && (byte & 0xf0) == OPCODE_BRANCH) ||
		    (before == OPCODE_LEA && (byte & MODRM_MASK) == MODRM_RELATIVE))
			vec_push(found, address + 1 + sizeof(operand) + (uint64_t)(int32_t)operand);
		else if ((byte & 0xf8) == OPCODE_MOVE_CONSTANT)
			vec_push(found, operand);
		before = byte;
	}
}
#else
#define IS_BRANCH_OR_CALL(word) (((word)&0x7c000000) == 0x14000000)
#define IS_ADRP(word) (((word)&0x9f000000) == 0x90000000)
#define IS_ADD_CONSTANT(word) (((word)&0xffc00000) == 0x91000000)

static uint64_t sign_extended(uint64_t value, unsigned int bits)
{
	return (uint64_t)((int64_t)(value << (64 - bits)) >> (64 - bits));
}

/* An address is made in two steps: adrp gives its page, and a later add the rest. */
static void search(struct cursor code, uint64_t address, reference_vec *found)
{
	uint64_t pages[32] = { 0 };

	for (; cursor_left(&code) >= sizeof(uint32_t); address += sizeof(uint32_t)) {
		uint32_t word = cursor_le32(&code);

		if (IS_BRANCH_OR_CALL(word))
			vec_push(found, address + sign_extended(word, 26) * 4);
		else if (IS_ADRP(word))
			pages[word % 32] =
				(address & ~UINT64_C(0xfff)) +
				(sign_extended((word >> 5 << 2) | (word >> 29 & 3), 21) << 12);
		else if (IS_ADD_CONSTANT(word) && pages[word >> 5 & 31])
			vec_push(found, pages[word >> 5 & 31] + (word >> 10 & 0xfff));
	}
}
#endif

void references_find(const struct image *image, uint64_t start, uint64_t size, reference_vec *found)
{
	struct cursor rest = image_span_at(image, start).bytes;

	found->count = 0;
	search(cursor_split(&rest, size), start, found);
}
