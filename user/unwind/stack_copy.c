#include "user/unwind/stack_copy.h"

static int compare_address(const void *key, const void *element)
{
	uint64_t address = *(const uint64_t *)key;
	const struct stack_piece *piece = element;

	return address < piece->address ? -1 : address - piece->address >= piece->size;
}

/* Only the few pieces of a second stack can come out of order. */
void stack_copy_add(struct stack *stack, struct stack_piece piece)
{
	size_t index = stack->pieces.count;

	while (index && stack->pieces.items[index - 1].address > piece.address)
		index--;
	vec_insert(&stack->pieces, index, piece);
}

bool stack_copy_read(const struct stack *stack, uint64_t address, uint64_t *word)
{
	if (!stack->pieces.count)
		return false;

	const struct stack_piece *piece =
		bsearch(&address, stack->pieces.items, stack->pieces.count, sizeof(*piece),
			compare_address);

	if (!piece || piece->size - (address - piece->address) < sizeof(*word))
		return false;
	memcpy(word, piece->bytes + (address - piece->address), sizeof(*word));
	return true;
}
