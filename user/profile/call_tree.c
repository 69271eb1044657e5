#include "user/profile/call_tree.h"

void call_tree_init(struct call_tree *tree, const struct catalog *catalog, enum label_grain grain)
{
	*tree = (struct call_tree){ .labels = { .catalog = catalog, .grain = grain } };
	vec_push(&tree->nodes, (struct call_node){ 0 });
}

void call_tree_deinit(struct call_tree *tree)
{
	labels_free(&tree->labels);
	vec_free(&tree->nodes);
	intmap_free(&tree->later_children);
}

static inline uint32_t child_of(struct call_tree *tree, uint32_t parent, frame_id frame)
{
	uint32_t label = label_of(&tree->labels, frame);
	uint32_t first = tree->nodes.items[parent].first_child;
	uint64_t key = (uint64_t)parent << 32 | label;

	if (first && tree->nodes.items[first].label == label)
		return first;

	uint32_t child = first ? (uint32_t)intmap_get(&tree->later_children, key) : 0;

	if (child)
		return child;
	child = (uint32_t)tree->nodes.count;
	vec_push(&tree->nodes,
		 (struct call_node){ .parent = parent, .label = label, .frame = frame });
	if (first) {
		intmap_put(&tree->later_children, key, child);
		tree->nodes.items[child].next_sibling = tree->nodes.items[first].next_sibling;
		tree->nodes.items[first].next_sibling = child;
	} else {
		tree->nodes.items[parent].first_child = child;
	}
	return child;
}

uint32_t *call_tree_add_profile(struct call_tree *tree, const struct profile *profile)
{
	uint32_t *ends = xcalloc(profile_stack_count(profile), sizeof(*ends));

	for (uint32_t id = 0; id < profile_stack_count(profile); id++) {
		struct stack stack = profile_stack(profile, id);
		uint32_t node = 0;

		while (stack.depth--)
			node = child_of(tree, node, stack.frames[stack.depth]);
		ends[id] = node;
	}
	return ends;
}

/* All stacks advance together, so a node has its whole weight before any goes beyond it. */
uint32_t *call_tree_add_heavy(struct call_tree *tree, const struct weighed_stack *stacks,
			      uint32_t count, enum tree_direction direction, uint64_t least)
{
	uint32_t *ends = xcalloc(count, sizeof(*ends));
	AUTO_FREE uint32_t *going = xcalloc(count, sizeof(*going));
	VEC(uint64_t) weights = { 0 };

	for (uint32_t id = 0; id < count; id++)
		going[id] = id;
	for (uint32_t level = 0, kept = 0; count; level++, count = kept, kept = 0) {
		for (uint32_t i = 0; i < count; i++) {
			uint32_t id = going[i];
			struct stack stack = stacks[id].stack;

			if (level == stack.depth || (level && weights.items[ends[id]] < least))
				continue;

			frame_id frame = stack.frames[direction == TOWARDS_CALLERS
							      ? level
							      : stack.depth - 1 - level];

			ends[id] = child_of(tree, ends[id], frame);
			*vec_slot(&weights, ends[id]) += stacks[id].weight;
			going[kept++] = id;
		}
	}
	vec_free(&weights);
	return ends;
}

uint64_t *call_tree_weigh(const struct call_tree *tree, const struct profile *profile,
			  const uint32_t *ends)
{
	uint64_t *weights = xcalloc(tree->nodes.count, sizeof(*weights));

	vec_for_each(entry, &profile->entries)
		if (ends[entry->stack])
			weights[ends[entry->stack]] += entry->amount.weight;
	for (size_t node = tree->nodes.count; --node;)
		weights[tree->nodes.items[node].parent] += weights[node];
	return weights;
}

struct scales {
	const struct call_tree *tree;
	const uint64_t *weights;
};

static int lightest_first(const void *left, const void *right, void *context)
{
	const struct scales *scales = context;
	const struct call_tree *tree = scales->tree;
	uint32_t a = ((const struct tree_visit *)left)->node;
	uint32_t b = ((const struct tree_visit *)right)->node;

	if (scales->weights[a] != scales->weights[b])
		return COMPARE(scales->weights[a], scales->weights[b]);
	return strcmp(label_name(&tree->labels, tree->nodes.items[b].label),
		      label_name(&tree->labels, tree->nodes.items[a].label));
}

/* Pushes the children so that the first to visit is on top, and works out `parent->self`. */
static void push_children(struct scales *scales, struct tree_visit *parent, uint64_t least,
			  tree_walk *pending)
{
	const struct call_node *nodes = scales->tree->nodes.items;
	size_t base = pending->count;
	uint64_t offset = parent->offset;

	parent->self = scales->weights[parent->node];
	for (uint32_t node = nodes[parent->node].first_child; node;
	     node = nodes[node].next_sibling) {
		parent->self -= scales->weights[node];
		if (scales->weights[node] && scales->weights[node] >= least)
			vec_push(pending, (struct tree_visit){ node, .depth = parent->depth + 1 });
	}
	qsort_r(pending->items + base, pending->count - base, sizeof(*parent), lightest_first,
		scales);
	for (size_t i = pending->count; i-- > base;) {
		pending->items[i].offset = offset;
		pending->items[i].is_last = i == base;
		pending->items[i].has_siblings = pending->count - base > 1;
		offset += scales->weights[pending->items[i].node];
	}
}

tree_walk call_tree_walk(const struct call_tree *tree, const uint64_t *weights, uint64_t least)
{
	struct scales scales = { tree, weights };
	tree_walk pending = { 0 };
	tree_walk walk = { 0 };

	vec_push(&pending, (struct tree_visit){ .is_last = true });
	while (pending.count) {
		vec_push(&walk, pending.items[--pending.count]);
		push_children(&scales, vec_last(&walk), least, &pending);
	}
	vec_free(&pending);
	return walk;
}
