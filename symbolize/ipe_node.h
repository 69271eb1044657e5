/*
 * One module's entries in GHC's provenance map, in each layout that GHC has used. Nothing points
 * to the nodes until the program runs, so they are recognised by their shape in its data.
 */
#pragma once

#include "symbolize/pointers.h"

enum ipe_layout {
	IPE_LAYOUT_POINTERS, /* GHC 9.2: each entry stands alone, and points to its strings. */
	IPE_LAYOUT_INLINE,   /* 9.6: the entries follow the node, each with its info pointer. */
	IPE_LAYOUT_ARRAYS,   /* 9.8: info pointers and entries are apart, and may be compressed. */
	IPE_LAYOUT_COMPACT,  /* 9.10 and later: the module's name has moved to the node. */
};

struct ipe_node {
	enum ipe_layout layout;
	bool is_compressed; /* Until the first entry is read. */
	bool has_id;	    /* After 9.14, eventlogs refer to entries by node and index. */
	uint32_t id;
	uint32_t count;
	uint32_t module;
	uint64_t size; /* Of the node itself. */
	struct image_span info_pointers;
	struct cursor entries;
	struct cursor strings;
	uint64_t strings_size;
	byte_vec unpacked_entries;
	byte_vec unpacked_strings;
};

struct ipe_record {
	const char *table_name;
	const char *label;
	const char *module;
	const char *file; /* Empty where `span` includes it. */
	const char *span;
	bool is_return_point;
};

/* True if a node begins at the start of `data`. */
bool ipe_node_recognise(struct pointers *pointers, struct image_span data, struct ipe_node *node);
void ipe_node_free(struct ipe_node *node);

uint64_t ipe_node_info_pointer(struct pointers *pointers, const struct ipe_node *node,
			       size_t index);
struct ipe_record ipe_node_record(struct pointers *pointers, struct ipe_node *node, size_t index);
