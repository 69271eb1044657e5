/* Stacks merged where they begin alike. Node 0 is the root, and parents precede their children. */
#pragma once

#include "user/profile/labels.h"
#include "user/profile/profile.h"

struct call_node {
	uint32_t parent;
	uint32_t label;
	frame_id frame; /* The first that led here; a label's frames may lie in several files. */
	uint32_t first_child; /* 0 for none, here and in the next field. */
	uint32_t next_sibling;
};

struct call_tree {
	struct labels labels;
	VEC(struct call_node) nodes;
	struct intmap later_children; /* Most nodes have one child, which needs no entry here. */
};

void call_tree_init(struct call_tree *tree, const struct catalog *catalog, enum label_grain grain);
void call_tree_deinit(struct call_tree *tree);

enum tree_direction {
	TOWARDS_CALLEES,
	TOWARDS_CALLERS,
};

/* Adds every stack, towards callees. Returns the node where each ends, to be freed. */
uint32_t *call_tree_add_profile(struct call_tree *tree, const struct profile *profile);
/*
 * The same for a view that hides the nodes that weigh less than `least`, which are nearly all. A
 * stack ends at the first such node, so what lies beyond is never built.
 */
uint32_t *call_tree_add_heavy(struct call_tree *tree, const struct weighed_stack *stacks,
			      uint32_t count, enum tree_direction direction, uint64_t least);

/* The weight at and below each node, to be freed. `ends` has a node for each stack, or 0. */
uint64_t *call_tree_weigh(const struct call_tree *tree, const struct profile *profile,
			  const uint32_t *ends);

struct tree_visit {
	uint32_t node;
	uint32_t depth;
	uint64_t offset; /* The weight that lies to its left. */
	uint64_t self;
	bool is_last; /* Among the siblings that are visited. */
	bool has_siblings;
};

typedef VEC(struct tree_visit) tree_walk;

/* The nodes that weigh at least `least`, in depth-first order with the heaviest child first. */
tree_walk call_tree_walk(const struct call_tree *tree, const uint64_t *weights, uint64_t least);
