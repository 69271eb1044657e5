#include "symbolize/ipe_node.h"

#include <zstd.h>

#include "symbolize/text.h"
#include "symbolize/unpack.h"

/* After 9.14 this word precedes entries and strings, unless their section was stripped. */
#define BLOCK_MAGIC UINT64_C(0x4950450049504500)

enum {
	WORD = sizeof(uint64_t),
	MAX_ENTRIES = 1 << 22,
	POINTERS_ENTRY_SIZE = 7 * WORD,
	INLINE_HEADER_SIZE = 3 * WORD,
	INLINE_ENTRY_SIZE = 40,
	ARRAYS_ENTRY_SIZE = 32,
	COMPACT_ENTRY_SIZE = 24,
	/* GHC records return points as stacks, not by their frame's own type. */
	CLOSURE_STACK = 53,
	CLOSURE_FIRST_RETURN = 29,
	CLOSURE_LAST_RETURN = 36,
};

static const char *next_string(const struct ipe_node *node, struct cursor *entry)
{
	return string_at(node->strings, cursor_le32(entry));
}

static const char *string_through(struct pointers *pointers, struct image_span entry, size_t word)
{
	uint64_t address = pointers_word(pointers, entry, word);

	return address ? string_at(image_span_at(pointers->image, address).bytes, 0) : "";
}

static bool is_closure_type(const char *text)
{
	size_t digits = strspn(text, "0123456789");

	return digits >= 1 && digits <= 2 && !text[digits];
}

static uint64_t plain_word(struct image_span data, size_t index)
{
	struct cursor in = cursor_from(data.bytes, index * WORD);

	return cursor_le64(&in);
}

static bool is_plausible_count(uint64_t count)
{
	return count && count <= MAX_ENTRIES;
}

static bool recognise_pointers(struct pointers *pointers, struct image_span data,
			       struct ipe_node *node)
{
	/* The strings are emitted together, which rules out most data before any of it is read. */
	uint64_t name = plain_word(data, 1);

	for (size_t word = 2; word < POINTERS_ENTRY_SIZE / WORD; word++)
		if (name <= MAX_ENTRIES || plain_word(data, word) - name + (1 << 20) > 2 << 20)
			return false;
	*node = (struct ipe_node){
		.layout = IPE_LAYOUT_POINTERS,
		.count = 1,
		.size = POINTERS_ENTRY_SIZE,
		.info_pointers = data,
	};
	return is_closure_type(string_through(pointers, data, 2)) &&
	       string_through(pointers, data, 1)[0] && string_through(pointers, data, 5)[0];
}

static bool recognise_inline(struct pointers *pointers, struct image_span data,
			     struct ipe_node *node)
{
	uint64_t count = plain_word(data, 2);
	struct image_span entries = image_span_from(data, INLINE_HEADER_SIZE);

	if (!is_plausible_count(count) || count > cursor_left(&entries.bytes) / INLINE_ENTRY_SIZE)
		return false;
	*node = (struct ipe_node){
		.layout = IPE_LAYOUT_INLINE,
		.count = (uint32_t)count,
		.size = INLINE_HEADER_SIZE + count * INLINE_ENTRY_SIZE,
		.info_pointers = entries,
		.entries = entries.bytes,
		.strings = image_span_at(pointers->image, pointers_word(pointers, data, 1)).bytes,
	};
	for (size_t end = 0; end < 2; end++) {
		struct cursor entry =
			cursor_from(node->entries, end * (count - 1) * INLINE_ENTRY_SIZE);
		struct cursor type = cursor_from(entry, WORD + sizeof(uint32_t));
		struct cursor padding = cursor_from(entry, INLINE_ENTRY_SIZE - sizeof(uint32_t));

		if (cursor_le32(&padding) || !is_closure_type(next_string(node, &type)))
			return false;
	}
	return true;
}

static struct cursor block_at(struct pointers *pointers, struct image_span fields, size_t word,
			      bool has_magic)
{
	struct cursor block =
		image_span_at(pointers->image, pointers_word(pointers, fields, word)).bytes;

	if (has_magic && cursor_le64(&block) != BLOCK_MAGIC)
		cursor_fail(&block);
	return block;
}

static bool recognise_arrays(struct pointers *pointers, struct image_span data, bool has_id,
			     struct ipe_node *node)
{
	enum {
		COMPRESSED,
		COUNT,
		INFO_POINTERS,
		ENTRIES,
		ENTRIES_SIZE,
		STRINGS,
		STRINGS_SIZE,
		UNIT_AND_MODULE
	};
	struct image_span fields = image_span_from(data, has_id ? 2 * WORD : WORD);
	uint64_t count = plain_word(fields, COUNT);
	uint64_t entries_size = plain_word(fields, ENTRIES_SIZE);

	if (plain_word(fields, COMPRESSED) > 1 || !is_plausible_count(count) ||
	    (entries_size != count * COMPACT_ENTRY_SIZE &&
	     entries_size != count * ARRAYS_ENTRY_SIZE))
		return false;
	*node = (struct ipe_node){
		.layout = entries_size == count * ARRAYS_ENTRY_SIZE ? IPE_LAYOUT_ARRAYS
								    : IPE_LAYOUT_COMPACT,
		.is_compressed = plain_word(fields, COMPRESSED),
		.has_id = has_id,
		.id = has_id ? (uint32_t)plain_word(data, 1) : 0,
		.count = (uint32_t)count,
		.module = (uint32_t)(plain_word(fields, UNIT_AND_MODULE) >> 32),
		.size = fields.address - data.address + (uint64_t)UNIT_AND_MODULE * WORD,
		.info_pointers = image_span_at(pointers->image,
					       pointers_word(pointers, fields, INFO_POINTERS)),
		.entries = block_at(pointers, fields, ENTRIES, has_id),
		.strings = block_at(pointers, fields, STRINGS, has_id),
		.strings_size = plain_word(fields, STRINGS_SIZE),
	};
	return cursor_left(&node->info_pointers.bytes) >= count * WORD &&
	       cursor_left(&node->entries) && cursor_left(&node->strings);
}

bool ipe_node_recognise(struct pointers *pointers, struct image_span data, struct ipe_node *node)
{
	/* A node begins with a link that is set only when the program starts. */
	if (plain_word(data, 0))
		return recognise_pointers(pointers, data, node);
	return recognise_arrays(pointers, data, true, node) ||
	       recognise_arrays(pointers, data, false, node) ||
	       recognise_inline(pointers, data, node);
}

void ipe_node_free(struct ipe_node *node)
{
	vec_free(&node->unpacked_entries);
	vec_free(&node->unpacked_strings);
}

uint64_t ipe_node_info_pointer(struct pointers *pointers, const struct ipe_node *node, size_t index)
{
	size_t stride = node->layout == IPE_LAYOUT_INLINE ? INLINE_ENTRY_SIZE / WORD : 1;

	return pointers_word(pointers, node->info_pointers, index * stride);
}

static size_t entry_size(const struct ipe_node *node)
{
	if (node->layout == IPE_LAYOUT_INLINE)
		return INLINE_ENTRY_SIZE;
	return node->layout == IPE_LAYOUT_ARRAYS ? ARRAYS_ENTRY_SIZE : COMPACT_ENTRY_SIZE;
}

static struct cursor unpack_block(struct cursor block, uint64_t size, byte_vec *storage)
{
	size_t packed_size = ZSTD_findFrameCompressedSize(block.at, cursor_left(&block));

	return unpack(&(struct packed){ PACKING_ZSTD, cursor_split(&block, packed_size), size },
		      storage);
}

static bool is_return_type(unsigned long type)
{
	return type == CLOSURE_STACK ||
	       (type >= CLOSURE_FIRST_RETURN && type <= CLOSURE_LAST_RETURN);
}

static struct ipe_record read_through_pointers(struct pointers *pointers, struct image_span entry)
{
	return (struct ipe_record){
		.table_name = string_through(pointers, entry, 1),
		.is_return_point =
			is_return_type(strtoul(string_through(pointers, entry, 2), NULL, 10)),
		.label = string_through(pointers, entry, 4),
		.module = string_through(pointers, entry, 5),
		.file = "",
		.span = string_through(pointers, entry, 6),
	};
}

struct ipe_record ipe_node_record(struct pointers *pointers, struct ipe_node *node, size_t index)
{
	if (node->layout == IPE_LAYOUT_POINTERS)
		return read_through_pointers(pointers, node->info_pointers);
	if (node->is_compressed) {
		node->entries = unpack_block(node->entries, node->count * entry_size(node),
					     &node->unpacked_entries);
		node->strings =
			unpack_block(node->strings, node->strings_size, &node->unpacked_strings);
		node->is_compressed = false;
	}

	struct cursor in = cursor_from(node->entries, index * entry_size(node));
	bool is_compact = node->layout == IPE_LAYOUT_COMPACT;
	struct ipe_record record;

	if (node->layout == IPE_LAYOUT_INLINE)
		cursor_le64(&in);
	record.table_name = next_string(node, &in);
	record.is_return_point = is_return_type(
		is_compact ? cursor_le32(&in) : strtoul(next_string(node, &in), NULL, 10));
	cursor_le32(&in); /* The Haskell type. */
	record.label = next_string(node, &in);
	record.module =
		is_compact ? string_at(node->strings, node->module) : next_string(node, &in);
	record.file = next_string(node, &in);
	record.span = next_string(node, &in);
	if (in.failed)
		record.module = "";
	return record;
}
