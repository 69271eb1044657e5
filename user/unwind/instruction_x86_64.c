#include "user/unwind/instruction.h"

#include "bpf/abi.h"
#include "user/base/memory.h"

#ifdef ARCH_X86_64

#include <Zydis/Zydis.h>

/* mov $15, %rax; syscall. The second is the shorter form that some libraries use. */
static bool is_signal_return(struct cursor code)
{
	static const char wide[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05";
	static const char narrow[] = "\xb8\x0f\x00\x00\x00\x0f\x05";
	size_t left = cursor_left(&code);

	return (left >= sizeof(wide) - 1 && !memcmp(code.at, wide, sizeof(wide) - 1)) ||
	       (left >= sizeof(narrow) - 1 && !memcmp(code.at, narrow, sizeof(narrow) - 1));
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return FLOW_CALL;
	case ZYDIS_CATEGORY_COND_BR:
		return decoded->raw.imm[0].is_relative ? FLOW_BRANCH : FLOW_NEXT;
	case ZYDIS_CATEGORY_UNCOND_BR:
		if (decoded->raw.imm[0].is_relative)
			return FLOW_JUMP;
		return decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE ? FLOW_LINKED_JUMP
								      : FLOW_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_RET:
		return FLOW_RETURN;
	default:
		break;
	}
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
		return FLOW_PADDING;
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_UD2:
		return FLOW_TRAP;
	default:
		return FLOW_NEXT;
	}
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

/* True if the instruction gives its destination the value `base` + `*amount`. */
static bool copies(ZydisMnemonic mnemonic, const ZydisDecodedOperand *source, ZydisRegister base,
		   int32_t *amount)
{
	bool is_sum = mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == base &&
		      source->mem.index == ZYDIS_REGISTER_NONE;

	*amount = is_sum ? (int32_t)source->mem.disp.value : 0;
	return is_sum || (mnemonic == ZYDIS_MNEMONIC_MOV && is_register(source, base));
}

static enum stack_effect effect_on_sp(ZydisMnemonic mnemonic, const ZydisDecodedOperand *source,
				      int32_t *amount)
{
	if (copies(mnemonic, source, ZYDIS_REGISTER_RSP, amount))
		return EFFECT_MOVE_SP;
	if (copies(mnemonic, source, ZYDIS_REGISTER_RBP, amount))
		return EFFECT_SP_FROM_FP;
	if (source->type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
	    (mnemonic != ZYDIS_MNEMONIC_ADD && mnemonic != ZYDIS_MNEMONIC_SUB))
		return EFFECT_LOSE_SP;
	*amount = (int32_t)(mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.u
							   : -source->imm.value.u);
	return EFFECT_MOVE_SP;
}

static bool find_column(ZydisRegister name, uint8_t *column)
{
	static const uint8_t columns[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };

	if (ZydisRegisterGetClass(name) != ZYDIS_REGCLASS_GPR64)
		return false;
	*column = columns[ZydisRegisterGetId(name)];
	return true;
}

static bool is_general_register(const ZydisDecodedOperand *operand, uint8_t *column)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       find_column(operand->reg.value, column);
}

static bool is_stack_slot(const ZydisDecodedOperand *operand, int32_t *amount)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base != ZYDIS_REGISTER_RSP ||
	    operand->mem.index != ZYDIS_REGISTER_NONE)
		return false;
	*amount = (int32_t)operand->mem.disp.value;
	return true;
}

/* The moves by which assembly puts sp aside and takes it back, unless they go through fp. */
static enum stack_effect effect_of_move(const ZydisDecodedOperand *to,
					const ZydisDecodedOperand *from, struct instruction *result)
{
	bool sets_sp = is_register(to, ZYDIS_REGISTER_RSP);
	bool reads_sp = is_register(from, ZYDIS_REGISTER_RSP);

	if (sets_sp && is_stack_slot(from, &result->amount))
		return EFFECT_LOAD_SP;
	if (sets_sp == reads_sp)
		return is_general_register(from, &result->other) &&
				       is_stack_slot(to, &result->amount)
			       ? EFFECT_STORE
			       : EFFECT_NONE;

	const ZydisDecodedOperand *other = sets_sp ? from : to;

	if (is_register(other, ZYDIS_REGISTER_RBP) || !is_general_register(other, &result->other))
		return EFFECT_NONE;
	return sets_sp ? EFFECT_SP_FROM_OTHER : EFFECT_COPY_SP;
}

/* Assembly may keep fp in its frame with moves. */
static struct transfer transfer_by_move(const ZydisDecodedOperand *to,
					const ZydisDecodedOperand *from)
{
	bool saves = is_register(from, ZYDIS_REGISTER_RBP);
	int32_t offset;

	if ((!saves && !is_register(to, ZYDIS_REGISTER_RBP)) ||
	    !is_stack_slot(saves ? to : from, &offset) || offset != (int16_t)offset)
		return (struct transfer){ 0 };
	return (struct transfer){ saves ? TRANSFER_SAVE : TRANSFER_LOAD, (int16_t)offset };
}

static void describe_effect(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands,
			    struct instruction *result)
{
	const ZydisDecodedOperand *source = &operands[1];
	bool is_fp = is_register(operands, ZYDIS_REGISTER_RBP);

	if (mnemonic == ZYDIS_MNEMONIC_MOV) {
		result->effect = effect_of_move(operands, source, result);
		result->fp = transfer_by_move(operands, source);
	}
	if (result->effect)
		return;
	if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
		result->effect = EFFECT_MOVE_SP;
		result->amount = -8;
		result->fp = (struct transfer){ is_fp ? TRANSFER_SAVE : TRANSFER_NONE, -8 };
	} else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) {
		result->effect = EFFECT_MOVE_SP;
		result->amount = 8;
		result->fp.kind = is_fp ? TRANSFER_RESTORE : TRANSFER_NONE;
	} else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		result->effect = EFFECT_SP_FROM_FP;
		result->amount = 8;
		result->fp.kind = TRANSFER_RESTORE;
	} else if (is_register(operands, ZYDIS_REGISTER_RSP) &&
		   operands->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
		result->effect = effect_on_sp(mnemonic, source, &result->amount);
	} else if (is_fp && copies(mnemonic, source, ZYDIS_REGISTER_RSP, &result->amount)) {
		result->effect = EFFECT_FP_FROM_SP;
	} else if (mnemonic == ZYDIS_MNEMONIC_XOR && is_register(source, operands->reg.value) &&
		   (is_fp || is_register(operands, ZYDIS_REGISTER_EBP))) {
		result->effect = EFFECT_CLEAR_FP;
	} else if (mnemonic == ZYDIS_MNEMONIC_LEA && source->mem.base == ZYDIS_REGISTER_RIP) {
		result->effect = EFFECT_TAKE_ADDRESS;
		result->target = (int32_t)(source->mem.disp.value + result->size);
	}
}

/* Most instructions name neither register, and decoding their operands would double the time. */
static bool may_have_effect(const ZydisDecodedInstruction *decoded)
{
	enum {
		SP = 4,
		FP = 5,
		DIRECT = 3,
		STORE = 0x89,
	};
	unsigned int first = decoded->raw.modrm.reg;
	unsigned int second = decoded->raw.modrm.mod == DIRECT ? decoded->raw.modrm.rm : 0;

	bool may_store_on_stack = decoded->mnemonic == ZYDIS_MNEMONIC_MOV &&
				  decoded->opcode == STORE && decoded->raw.sib.base == SP;

	return may_store_on_stack || decoded->mnemonic == ZYDIS_MNEMONIC_LEA ||
	       decoded->mnemonic == ZYDIS_MNEMONIC_PUSH ||
	       decoded->mnemonic == ZYDIS_MNEMONIC_POP ||
	       !(decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) || first == SP || first == FP ||
	       second == SP || second == FP;
}

size_t instruction_fill_size(struct cursor code)
{
	size_t size = 0;

	while (cursor_left(&code) > 1 && !cursor_u8(&code))
		size++;
	return size;
}

struct instruction instruction_decode(struct cursor *code)
{
	ZydisDecodedOperand operands[2] = { 0 };
	ZydisDecodedInstruction decoded;
	ZydisDecoderContext context;
	ZydisDecoder decoder;
	struct instruction result = { .size = 1, .flow = FLOW_TRAP };

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, code->at,
						       cursor_left(code), &decoded))) {
		result.size = decoded.length;
		result.flow = is_signal_return(*code) ? FLOW_SIGNAL_RETURN : flow_of(&decoded);
		if (decoded.raw.imm[0].is_relative)
			result.target = (int32_t)(decoded.raw.imm[0].value.u + decoded.length);
		if (result.flow == FLOW_NEXT && may_have_effect(&decoded)) {
			ZydisDecoderDecodeOperands(&decoder, &context, &decoded, operands,
						   ARRAY_SIZE(operands));
			describe_effect(decoded.mnemonic, operands, &result);
		}
	}
	cursor_take(code, result.size);
	return result;
}

bool instruction_may_write(struct cursor code, unsigned int column)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;
	uint8_t written;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.at, cursor_left(&code), &decoded,
						 operands)))
		return true;
	for (const ZydisDecodedOperand *operand = operands;
	     operand < operands + decoded.operand_count; operand++)
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    find_column(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
								 operand->reg.value),
				&written) &&
		    written == column)
			return true;
	return false;
}

#endif
