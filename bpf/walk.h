/*
 * The walk up a user stack. Its cost is cache misses, so a frame normally touches one line of the
 * rule cache and reads its words from a window of the stack that was copied in one piece.
 */
#pragma once

#include "bpf/layout.h"
#include "bpf/step.h"

enum {
	RULE_CACHE_BITS = 11,
	WINDOW_SIZE = 2048,
	PIECE_WORDS = 512, /* A deeper stack goes out in several records. */
	FAST_STEPS = 16,
	RECENT_SETS = 64,
	LARGEST_THREAD_STACK = 256 << 10,
	LARGEST_STACK = 64 << 20,
};

struct cached_rule {
	__u64 tag;
	struct rule rule;
};

struct rule_cache {
	struct cached_rule sets[1 << RULE_CACHE_BITS][2];
};

/* Indexed by CPU: it is too large for a per-CPU map. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE); /* For the alignment. */
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct rule_cache));
} rule_caches SEC(".maps");

struct stack {
	__u64 top;  /* Nothing at or above it is needed; 0 if unknown. */
	__u64 size; /* Of the window, which starts at record.address. */
	struct stack_record record;
	__u8 bytes[STACK_PAGE_SIZE + 8];
};

/* All state of a loop is here and not on the BPF stack, where the verifier would track it. */
struct walk {
	struct frame_registers frame;
	struct layout_slot layout;
	struct region region; /* The last two that were used, of the layout with this serial. */
	struct region earlier_region;
	__u64 regions_serial;
	__u16 recent_sets[RECENT_SETS];
	__u32 cpu;
	__u32 count; /* Of `words`. */
	__u32 depth_left;
	__u16 lost;
	__u16 is_urgent; /* The reader must be woken for it. */
	struct sample_record record;
	__u64 words[PIECE_WORDS + FAST_STEPS];
	struct stack stack;
	struct handover_record handover;
	struct runtime_task runtime_task;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

static __always_inline struct walk *this_cpu_walk(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&walks, &zero);
}

static __always_inline bool is_handed_over(const struct walk *walk)
{
	return walk->record.status == WALK_NEEDS_TABLE ||
	       walk->record.status == WALK_NEEDS_ALL_REGISTERS;
}

struct walk_context {
	struct walk *walk;
	struct rule_cache *cache;
};

/* Keeps the compiler from dropping or moving a bound that the verifier must see. */
#define opaque(value)                             \
	({                                        \
		__u64 opaque_ = (value);          \
		asm volatile("" : "+r"(opaque_)); \
		opaque_;                          \
	})

static __always_inline __u64 without_authentication(__u64 return_address)
{
#ifdef ARCH_ARM64
	return return_address & settings.address_mask;
#else
	return return_address;
#endif
}

/* A window never crosses into the next page, which may not be mapped. */
static __always_inline bool fill_window(struct stack *stack, __u64 address, __u64 most)
{
	__u64 size = STACK_PAGE_SIZE - address % STACK_PAGE_SIZE;

	if (stack->top - address - 1 < most)
		most = stack->top - address;
	size = opaque(size < most ? size : most);
	stack->size = 0;
	stack->record.address = address;
	if (size > STACK_PAGE_SIZE || bpf_probe_read_user(stack->bytes, size, (void *)address))
		return false;
	stack->size = size & ~7ULL;
	return true;
}

static __always_inline __u64 window_word(const struct stack *stack, __u64 offset)
{
	return *(const __u64 *)&stack->bytes[opaque(offset) & (STACK_PAGE_SIZE - 8)];
}

__noinline int read_stack_word(struct stack *stack, __u64 address, __u64 *word)
{
	if (!stack || !word)
		return false;
	if (address % 8)
		return !bpf_probe_read_user(word, sizeof(*word), (void *)address);
	if (address - stack->record.address >= stack->size &&
	    !fill_window(stack, address, WINDOW_SIZE))
		return false;
	*word = window_word(stack, address - stack->record.address);
	return true;
}

static __always_inline bool stack_read(struct stack *stack, __u64 address, __u64 *word)
{
	return read_stack_word(stack, address, word);
}

static __always_inline __u64 stack_thread_pointer(const struct stack *stack)
{
#ifdef WITHOUT_KERNEL_FIELDS
	return 0;
#else
	return thread_pointer(bpf_get_current_task_btf());
#endif
}

/* A failure is remembered, so that no sample arrives with a piece missing. */
static __always_inline void send(struct walk *walk, struct record_header *header,
				 enum record_type type, __u64 size)
{
	void *ring = ring_of(walk->cpu);

	header->type = type;
	header->serial = walk->record.header.serial;
	if (walk->lost || !ring || bpf_ringbuf_output(ring, header, size, BPF_RB_NO_WAKEUP))
		walk->lost = true;
}

static __always_inline void send_words(struct walk *walk, enum record_type type)
{
	__u64 count = opaque(walk->count);

	if (count <= PIECE_WORDS)
		send(walk, &walk->record.header, type, sizeof(walk->record) + count * 8);
	walk->count = 0;
}

/* Leaves room for the next FAST_STEPS words. */
static __always_inline void push_word(struct walk *walk, __u64 word)
{
	walk->words[opaque(walk->count++) % PIECE_WORDS] = word;
	if (walk->count >= PIECE_WORDS - FAST_STEPS)
		send_words(walk, RECORD_FRAMES);
}

/* False if no region holds `pc`. */
static __always_inline bool enter_region(struct walk *walk, __u64 pc)
{
	if (region_holds(&walk->region, pc))
		return true;

	struct region left = walk->region;

	walk->region = walk->earlier_region;
	walk->earlier_region = left;
	return region_holds(&walk->region, pc) ||
	       (find_region(&walk->layout, pc, &walk->region) && region_holds(&walk->region, pc));
}

/* A place in a table, so all processes that run a file share its cached rules. */
static __always_inline __u64 cache_tag(const struct region *region, __u64 pc)
{
	return ((__u64)region->table.serial << 32) + region->table_offset + pc - region->start;
}

static __always_inline struct cached_rule *cache_set(struct walk *walk, struct rule_cache *cache,
						     __u64 tag)
{
	__u64 set = opaque(tag * MIXING_CONSTANT) >> (64 - RULE_CACHE_BITS);

	walk->recent_sets[set % RECENT_SETS] = set;
	return cache->sets[set];
}

/*
 * A frame's rule leads to the next frame, so the walk waits for each cache miss in turn. Most of
 * the rules were used a moment ago, and loading those beforehand lets the misses overlap.
 */
__noinline int fetch_recent_sets(const struct walk *walk, struct rule_cache *cache)
{
	if (!walk || !cache)
		return 0;
#pragma unroll 4
	for (int i = 0; i < RECENT_SETS; i++)
		*(volatile __u64 *)cache->sets[walk->recent_sets[i] % (1 << RULE_CACHE_BITS)];
	return 0;
}

static __always_inline struct rule rule_at(struct walk *walk, struct rule_cache *cache, __u64 pc)
{
	if (!enter_region(walk, pc))
		return rule_of_kind(RULE_PENDING);
	if (!walk->region.table.blocks)
		return rule_of_kind(walk->region.table.rules);

	__u64 tag = cache_tag(&walk->region, pc);
	struct cached_rule *set = cache_set(walk, cache, tag);

	if (set[0].tag == tag)
		return set[0].rule;
	if (set[1].tag == tag)
		return set[1].rule;

	struct rule rule = { .bits = find_rule(&walk->region, pc) };

	if (rule.kind != RULE_PENDING) {
		set[1] = set[0];
		set[0] = (struct cached_rule){ tag, rule };
	}
	return rule;
}

static __always_inline __u64 value_of_register(struct walk *walk, struct rule rule)
{
	__u64 *saved = walk->handover.saved;

	bpf_probe_read_kernel(saved, sizeof(walk->handover.saved),
			      (const void *)bpf_task_pt_regs(bpf_get_current_task_btf()));

	__u64 position = opaque(rule.kind % RULE_REGISTER);

	return position < SAVED_REGISTER_COUNT ? saved[position] : 0;
}

/* One frame of any kind. */
__noinline int walk_one_frame(struct walk *walk, struct rule_cache *cache)
{
	if (!walk || !cache)
		return WALK_BAD_FRAME;
	if (!walk->depth_left)
		return WALK_TOO_DEEP;

	struct rule rule = rule_at(walk, cache, walk->frame.pc);

	if (rule.kind == RULE_PENDING)
		return WALK_NEEDS_TABLE;
	if (rule_register_is_known(rule, settings.max_depth - walk->depth_left))
		rule = rule_with_register(&walk->frame, rule, value_of_register(walk, rule),
					  &walk->stack);
	push_word(walk, frame_address(walk->frame.pc, rule));
	walk->depth_left--;
	return unwind_step(&walk->frame, rule, &walk->stack);
}

/*
 * As many frames as need no call: their rule is cached and direct, and their words are in the
 * window. Everything else, each kind of failure included, is left to walk_one_frame().
 */
__noinline int walk_easy_frames(struct walk *walk, struct rule_cache *cache)
{
	if (!walk || !cache || walk->depth_left < FAST_STEPS)
		return 0;

	struct frame_registers frame = walk->frame;
	__u64 *words = &walk->words[opaque(walk->count) % PIECE_WORDS];
	int done = 0;

#pragma nounroll
	for (; done < FAST_STEPS && region_holds(&walk->region, frame.pc); done++) {
		__u64 tag = cache_tag(&walk->region, frame.pc);
		struct cached_rule *entry = cache_set(walk, cache, tag);

		if (entry->tag != tag && (++entry)->tag != tag)
			break;

		struct rule rule = entry->rule;
		__u64 cfa = direct_cfa(&frame, rule);
		__u64 base = cfa - walk->stack.record.address;
		__u64 return_offset = slot_address(base, rule.return_slot);
		__u64 fp_offset = slot_address(base, rule.fp_slot);
		__u64 return_address = window_word(&walk->stack, return_offset);

		if (rule.kind > RULE_FP || !rule.return_slot || cfa % 8 || cfa == frame.sp ||
		    return_offset >= walk->stack.size || !return_address ||
		    (rule.fp_slot && fp_offset >= walk->stack.size))
			break;
		words[done] = frame.pc;
		enter_caller(&frame, cfa, return_address,
			     rule.fp_slot ? window_word(&walk->stack, fp_offset) : frame.fp);
	}
	walk->frame = frame;
	walk->count += done;
	walk->depth_left -= done;
	return done;
}

static long walk_some_frames(__u64 index, struct walk_context *context)
{
	struct walk *walk = context->walk;

	walk->record.status = walk_one_frame(walk, context->cache);
	if (walk->record.status != WALK_GOES_ON)
		return 1;
	if (walk->region.table.blocks)
		walk_easy_frames(walk, context->cache);
	return 0;
}

/* Appends the frames from walk->frame on, and sets the record's status. */
static __always_inline void walk_native_stack(struct walk *walk)
{
	struct walk_context context = { walk, bpf_map_lookup_elem(&rule_caches, &walk->cpu) };

	if (!context.cache)
		return;
	fetch_recent_sets(walk, context.cache);
	if (walk->regions_serial != walk->layout.serial)
		walk->region.size = walk->earlier_region.size = 0;
	walk->regions_serial = walk->layout.serial;
	walk->depth_left = settings.max_depth;
	bpf_loop(settings.max_depth + 1, walk_some_frames, &context, 0);
}
