/* Instructions have one size and regular fields, and only a dozen forms touch the frame. */
#include "user/unwind/instruction.h"

#include "bpf/abi.h"

#ifdef ARCH_ARM64

enum {
	FP = 29,
	LINK = 30,
	SP = 31,
};

#define MOV_X8_RT_SIGRETURN 0xd2801168u
#define SVC_0 0xd4000001u
#define NOP 0xd503201fu
#define BR_X17 0xd61f0220u
#define MOV_FP_ZERO 0xd280001du

static uint32_t field(uint32_t word, unsigned int low, unsigned int width)
{
	return word >> low & ((1u << width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned int low, unsigned int width)
{
	return (int32_t)(word << (32 - low - width)) >> (32 - width);
}

static bool describe_flow(uint32_t word, struct instruction *result)
{
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		result->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		result->target = signed_field(word, 0, 26) * 4;
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
		result->flow = FLOW_BRANCH; /* b.cond, cbz, cbnz */
		result->target = signed_field(word, 5, 19) * 4;
	} else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
		result->flow = FLOW_BRANCH;
		result->target = signed_field(word, 5, 14) * 4;
	} else if ((word & 0xfe9f0000) == 0xd61f0000) { /* br, blr, ret, with authentication too */
		static const uint8_t flows[] = { FLOW_INDIRECT_JUMP, FLOW_CALL, FLOW_RETURN,
						 FLOW_TRAP };

		result->flow = word == BR_X17 ? FLOW_LINKED_JUMP : flows[field(word, 21, 2)];
	} else if ((word & 0xffe00000) == 0xd4200000 || word >> 16 == 0) { /* brk, udf */
		result->flow = FLOW_TRAP;
	} else if (word == NOP) {
		result->flow = FLOW_PADDING;
	}
	return result->flow != FLOW_NEXT;
}

static void describe_transfer(uint32_t number, bool is_load, int32_t offset,
			      struct instruction *result)
{
	struct transfer transfer = { is_load ? TRANSFER_RESTORE : TRANSFER_SAVE, offset };

	if (number == FP)
		result->fp = transfer;
	else if (number == LINK)
		result->link = transfer;
}

/* `indexing` is 1 for post-index, 3 for pre-index, and anything else for a plain offset. */
static int32_t describe_indexing(uint32_t indexing, int32_t offset, struct instruction *result)
{
	if (indexing & 1) {
		result->effect = EFFECT_MOVE_SP;
		result->amount = offset;
	}
	return indexing == 1 ? 0 : offset;
}

static void describe_stack_access(uint32_t word, struct instruction *result)
{
	bool is_load = field(word, 22, 1);
	bool is_vector = field(word, 26, 1);
	uint32_t size = word >> 30;

	if ((word & 0x3a000000) == 0x28000000) { /* stp, ldp */
		int32_t scale = is_vector ? 4 << size : 4 << (size >> 1);
		int32_t offset = describe_indexing(field(word, 23, 2),
						   signed_field(word, 15, 7) * scale, result);

		if (!is_vector && scale == 8) {
			describe_transfer(field(word, 0, 5), is_load, offset, result);
			describe_transfer(field(word, 10, 5), is_load, offset + 8, result);
		}
	} else if ((word & 0x3b200000) == 0x38000000) { /* str, ldr with a signed offset */
		int32_t offset =
			describe_indexing(field(word, 10, 2), signed_field(word, 12, 9), result);

		if (!is_vector && size == 3)
			describe_transfer(field(word, 0, 5), is_load, offset, result);
	} else if ((word & 0xff800000) == 0xf9000000) { /* str, ldr with a scaled one */
		describe_transfer(field(word, 0, 5), is_load, (int32_t)field(word, 10, 12) * 8,
				  result);
	}
}

static void describe_effect(uint32_t word, struct instruction *result)
{
	uint32_t destination = field(word, 0, 5);
	uint32_t source = field(word, 5, 5);

	if ((word & 0xbf800000) == 0x91000000) { /* add, sub with an immediate */
		int32_t amount = (int32_t)field(word, 10, 12) << field(word, 22, 1) * 12;

		result->amount = field(word, 30, 1) ? -amount : amount;
		if (destination == FP && source == SP)
			result->effect = EFFECT_FP_FROM_SP;
		else if (destination == SP && source == SP)
			result->effect = EFFECT_MOVE_SP;
		else if (destination == SP)
			result->effect = source == FP ? EFFECT_SP_FROM_FP : EFFECT_LOSE_SP;
	} else if (destination == SP &&
		   ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000)) {
		result->effect = EFFECT_LOSE_SP; /* add, sub with a register; and */
	} else if (word == MOV_FP_ZERO) {
		result->effect = EFFECT_CLEAR_FP;
	} else if (source == SP) {
		describe_stack_access(word, result);
	}
}

size_t instruction_fill_size(struct cursor code)
{
	return 0;
}

struct instruction instruction_decode(struct cursor *code)
{
	struct instruction result = { .size = 4 };
	uint32_t word = cursor_le32(code);
	struct cursor next = *code;

	if (word == MOV_X8_RT_SIGRETURN && cursor_le32(&next) == SVC_0)
		result.flow = FLOW_SIGNAL_RETURN;
	else if (!describe_flow(word, &result))
		describe_effect(word, &result);
	return result;
}

bool instruction_may_write(struct cursor code, unsigned int column)
{
	return true;
}

#endif
