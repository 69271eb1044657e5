/* Every type that the BPF programs share with user space. */
#pragma once

#include <linux/types.h>

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86_64)
#define ARCH_X86_64 1
#elif defined(__aarch64__) || defined(__TARGET_ARCH_aarch64)
#define ARCH_ARM64 1
#else
#error "stackprof-bpf runs on x86-64 and arm64"
#endif

/* Positions, in words, in the registers that the kernel saves for a user thread. */
enum saved_register {
#ifdef ARCH_X86_64
	SAVED_FP = 4,
	SAVED_MMAP_FD = 9,
	SAVED_PC = 16,
	SAVED_MODE = 17,
	SAVED_SP = 19,
	SAVED_REGISTER_COUNT = 21,
#else
	SAVED_MMAP_FD = 4,
	SAVED_FP = 29,
	SAVED_LINK = 30,
	SAVED_SP = 31,
	SAVED_PC = 32,
	SAVED_MODE = 33,
	SAVED_REGISTER_COUNT = 34,
#endif
};

/* One that the calling convention lets a callee overwrite. */
static inline int is_scratch_register(unsigned int position)
{
#ifdef ARCH_X86_64
	return position >= 6 && position <= 14;
#else
	return position <= 17;
#endif
}

/* ---- Unwinding ---- */

/* How to find the canonical frame address (CFA), which is the caller's stack pointer. */
enum rule_kind {
	RULE_SP, /* CFA = sp + offset */
	RULE_FP, /* CFA = fp + offset */
	/* CFA = *(sp + offset) - 8 * return_slot, and the return address is just below it. */
	RULE_SP_INDIRECT,  /* Assembly that aligns its stack. */
	RULE_FP_INDIRECT,  /* CFA = *(fp + offset), and fp points at the caller's: the same by gcc.
			    */
	RULE_FP_CHAIN,	   /* There is no unwind data; fp is taken to point at a frame record. */
	RULE_GO_SWITCH,	   /* Go before 1.21 left its stack; the goroutine remembers where. */
	RULE_SIGNAL,	   /* The stack holds the registers that a signal interrupted. */
	RULE_ROOT,	   /* There is no caller. */
	RULE_PLANTED_ROOT, /* The same, for a return address that no call pushed. */
	RULE_GENERAL,	   /* It takes other registers or an expression: user space works it out. */
	RULE_CLONE,   /* The same for the end of clone(), whose result tells the threads apart. */
	RULE_RUNTIME, /* Code that keeps its frames on a stack of its runtime's own. */
	RULE_NONE,    /* Nothing describes this address. */
	RULE_PENDING, /* User space has yet to supply this address's mapping or table. */

	/*
	 * Each of these is the first of a range, with a kind for each position r among the saved
	 * registers. Where rule_register_is_known() is false, they are general.
	 */
	RULE_REGISTER = 64,    /* CFA = r + offset */
	RULE_SP_INDEXED = 128, /* CFA = *(sp + 8 * r + offset) + 8: OpenSSL's bignums. */
};

struct rule {
	union {
		struct {
			__u32 kind : 8;
			__s32 offset : 24;
			/* Words from the CFA to each saved value; 0 if it is still in its register.
			 */
			__s16 return_slot;
			__s16 fp_slot;
		};
		__u64 bits;
	};
};

static inline struct rule rule_of_kind(enum rule_kind kind)
{
	if (kind == RULE_FP_CHAIN)
		return (struct rule){
			.kind = kind, .offset = 16, .return_slot = -1, .fp_slot = -2
		};
	return (struct rule){ .kind = kind };
}

/* The registers that unwinding follows. */
struct frame_registers {
	__u64 pc; /* In a caller, the return address less one, which lies inside the call. */
	__u64 sp;
	__u64 fp;
	__u64 link; /* The link register of an interrupted frame on arm64; otherwise 0. */
};

static inline __attribute__((always_inline)) struct frame_registers first_frame(const __u64 *saved)
{
	return (struct frame_registers){
		.pc = saved[SAVED_PC],
		.sp = saved[SAVED_SP],
		.fp = saved[SAVED_FP],
#ifdef ARCH_ARM64
		.link = saved[SAVED_LINK],
#endif
	};
}

enum walk_status {
	WALK_GOES_ON,
	WALK_WHOLE,
	WALK_NEEDS_TABLE, /* These two are handed over to user space. */
	WALK_NEEDS_ALL_REGISTERS,
	WALK_NO_RULE,
	WALK_UNREADABLE,
	WALK_BAD_FRAME,
	WALK_TOO_DEEP,
	WALK_32_BIT,
	WALK_IN_RUNTIME, /* The rest of the stack is a runtime's, and has not been walked. */
	WALK_UNKNOWN_RUNTIME,
	WALK_PROFILING_RUNTIME,
	WALK_NO_MAPPING, /* The rest are found in user space only. */
	WALK_NO_FILE,
	WALK_STALE_TABLE,
	WALK_STATUS_COUNT,
};

/* ---- The arena: tables and layouts, written by user space and read by both sides ---- */

enum {
	ARENA_SHARDS = 256,
	ARENA_CELL_BITS = 24, /* A cell's address is its shard, then its place in that shard. */
};

/*
 * An unwind table covers a file's code in blocks of TABLE_BLOCK_SIZE bytes. It has three arrays:
 * the number of the first row at or after each block's start, the rows, and the distinct rules.
 * A row holds until the next one, across blocks too, and there is always one at offset zero.
 */
enum {
	TABLE_BLOCK_BITS = 10,
	TABLE_BLOCK_SIZE = 1 << TABLE_BLOCK_BITS,
	ROW_STARTS_FUNCTION = 1 << TABLE_BLOCK_BITS, /* Below this bit: the offset in the block. */
	ROW_RULE_SHIFT = TABLE_BLOCK_BITS + 1,
};

struct table_address {
	__u32 blocks; /* 0 if there is no table; `rules` is then the kind of the only rule. */
	__u32 rows;
	__u32 rules;
	__u32 serial; /* Unlike the addresses, it is never used again. */
};

/* One executable mapping. A layout is a process's regions in address order. */
struct region {
	__u64 start;
	__u32 size;
	__u32 table_offset; /* Of `start`. */
	struct table_address table;
};

static inline int region_holds(const struct region *region, __u64 address)
{
	return address - region->start < region->size;
}

union cell {
	__u32 numbers[8];
	struct rule rules[4];
	struct region region;
};

/*
 * Where a process's layout is. Slots are a cache indexed by PID: a process that is not in its
 * slot is unwound by user space. A slot is written without a lock, so it counts only if `check`
 * equals layout_check() of the other fields and of the process.
 */
struct layout_slot {
	__u64 check;
	__u32 regions;
	__u32 region_count;
	__u32 epoch; /* Unique across processes; it changes whenever a rule may have changed. */
	__u32 has_runtime_settings; /* Not checked: either value is safe. */
	__u64 serial;		    /* Of this layout, among all that there have been. */
};

enum {
	LAYOUT_SLOTS = 4096,
	PID_LIMIT = 1 << 22, /* The kernel's PID_MAX_LIMIT. */
};

#define MIXING_CONSTANT 0x9e3779b97f4a7c15ULL

/* Tells one program run from the next under the same PID. /proc/PID/stat shows both addresses. */
static inline __u64 process_identity(__u32 pid, __u64 start_stack, __u64 end_code)
{
	return (end_code * MIXING_CONSTANT + start_stack) * MIXING_CONSTANT + pid;
}

/* The same for a process and for all that it forks. */
static inline __u64 program_identity(__u64 identity, __u32 pid)
{
	return identity - pid;
}

/* Likely to be the same only for runs of one executable. */
static inline __u64 executable_identity(__u64 start_code, __u64 end_code)
{
	return end_code - start_code;
}

/*
 * Runs of one executable that have mapped the same files, in one cgroup, have one *likeness*. Once
 * user space has seen that those files last, a new such run is no reason to wake it.
 */
enum {
	FAMILIAR_SLOTS = 256
};

struct familiar_runs {
	__u64 since_ns; /* Of a process that started earlier, only /proc can tell. */
	__u64 likenesses[FAMILIAR_SLOTS];
};

static inline __u64 hash_of_inode(__u64 number, __u64 generation)
{
	return (number * MIXING_CONSTANT + generation) * MIXING_CONSTANT;
}

static inline __u32 familiar_slot(__u64 likeness)
{
	return (likeness >> 32) % FAMILIAR_SLOTS;
}

static inline __u64 layout_check(const struct layout_slot *slot, __u64 identity)
{
	__u64 place = (__u64)slot->regions << 32 | slot->region_count;

	return identity ^
	       ((place * MIXING_CONSTANT + slot->serial) * MIXING_CONSTANT + slot->epoch);
}

/* ---- Language runtimes ---- */

enum runtime_kind {
	RUNTIME_NONE,
	RUNTIME_HASKELL,
	RUNTIME_PYTHON,
	RUNTIME_KIND_COUNT,
};

/* Where a runtime's structures are in one program run. Each runtime gives `words` its meaning. */
struct runtime_settings {
	__u64 kind;
	__u64 bias; /* Makes an address in the runtime's file one in the process. */
	__u64 words[10];
};

/* What a runtime's walker is told of a thread. */
struct runtime_task {
	__u64 saved[SAVED_REGISTER_COUNT];
	struct frame_registers frame; /* Where the native walk ended. */
	__u64 thread_pointer;
	__u64 program; /* program_identity() */
	__u64 start_code;
	__u64 end_code;
	__u32 tid;
	__u16 is_in_runtime_code;
	__u16 needs_all_registers; /* Its answer: user space must unwind the native frames again. */
};

/* ---- The rings ---- */

/*
 * A sample is any number of FRAMES and STACK records, then its SAMPLE record, all with one serial
 * number and with nothing between them. If the SAMPLE record is missing, the sample was lost.
 */
enum record_type {
	RECORD_SAMPLE,
	RECORD_FRAMES,
	RECORD_STACK,
	RECORD_HANDOVER,
	RECORD_RUNTIME,
	RECORD_WAIT,
	RECORD_ADDRESS_REUSE,
	RECORD_NOTHING,
};

struct record_header {
	__u32 type;
	__u32 serial;
};

enum {
	COMM_SIZE = 16,
	MAX_KERNEL_DEPTH = 127,
	STACK_PAGE_SIZE = 4096,
	RED_ZONE = 128,		       /* Saved registers may lie this far below sp. */
	UNKNOWN_STACK_SIZE = 64 << 10, /* How much is copied of a stack whose top is not known. */
	KERNEL_NAME_SIZE = 320,
};

/* For SAMPLE and FRAMES. Addresses follow, leaf first: the kernel's, then the user's. */
struct sample_record {
	struct record_header header;
	__u64 time_ns; /* CLOCK_MONOTONIC */
	__u64 cgroup_id;
	__u32 pid;
	__u32 tid;
	__u32 epoch; /* Of the layout that was used, or 0. */
	__u16 kernel_depth;
	__u16 status; /* enum walk_status */
	char comm[COMM_SIZE];
};

/* The bytes at `address` follow. */
struct stack_record {
	struct record_header header;
	__u64 address;
};

/* Where user space takes up the walk. */
struct handover_record {
	struct record_header header;
	__u64 identity;
	__u64 likeness;
	__u64 started_ns; /* Of the process. Both only with WALK_NEEDS_TABLE. */
	struct frame_registers next;
	__u64 saved[SAVED_REGISTER_COUNT];
};

enum {
	PART_FRAMES, /* Words that stand for frames, leaf first. */
	FIRST_OWN_PART,
};

/* One part of what a runtime's walker found; its bytes follow. */
struct runtime_record {
	struct record_header header;
	__u16 kind;   /* enum runtime_kind */
	__u16 status; /* enum walk_status; that of a sample's last such record counts. */
	__u16 part;
	__u16 size; /* Without the padding to a whole word. */
};

enum wait_kind {
	WAIT_ASLEEP,
	WAIT_RUNNABLE,
	WAIT_KIND_COUNT,
};

/* The time that an off-CPU sample stands for. */
struct wait_record {
	struct record_header header;
	__u64 weights_ns[WAIT_KIND_COUNT];
};

static inline int wait_has_weight(const struct wait_record *wait)
{
	return wait->weights_ns[WAIT_ASLEEP] || wait->weights_ns[WAIT_RUNNABLE];
}

enum listing_kind {
	LIST_ONLY,
	LIST_LONG_WAITS, /* And count them so far. */
	LIST_LAST_WAITS, /* Count every wait so far, and none from now on. */
};

/* A thread that is in the middle of a wait. These come in a list of their own. */
struct waiting_thread {
	struct sample_record sample;
	struct wait_record wait;
	__u64 switches;
	__u64 identity;
	__u64 stack_top;
	__u64 thread_pointer;
	__u64 saved[SAVED_REGISTER_COUNT];
	__u64 kernel[MAX_KERNEL_DEPTH];
};

/* The kernel is about to give out addresses that a layout holds: that code was unmapped. */
struct reuse_record {
	struct record_header header;
	__u64 time_ns;
	__u64 start;
	__u64 end;
	__u64 pid;
};

/* ---- Settings, constant once loaded so that the verifier removes what is not used ---- */

enum target_kind {
	TARGET_ALL,
	TARGET_PIDS,
	TARGET_CGROUP,
};

struct sampler_settings {
	__u64 address_mask; /* Clears pointer authentication codes. */
	__u64 period_ns;    /* Between samples; off-CPU, the least that it may average on a CPU. */
	__u32 target;	    /* enum target_kind */
	__u32 max_depth;
	__u32 ring_size;
	__u8 off_cpu;
	__u8 kernel_frames;
	__u8 in_host_pid_namespace;
	__u8 reads_orc;
	__u8 checks_kernel_walk;
};

/* Counts of kernel stacks, when each is unwound both ways. */
struct kernel_walk_check {
	__u64 same;
	__u64 different;
	__u64 left_to_kernel;
};

struct kernel_name_request {
	__u64 address;
	char name[KERNEL_NAME_SIZE];
};

_Static_assert(sizeof(struct rule) == 8, "a rule is one word");
_Static_assert(sizeof(union cell) == 32, "two cells fill a cache line");
_Static_assert(sizeof(struct layout_slot) == 32, "a slot never straddles cache lines");
_Static_assert(sizeof(struct sample_record) == 56, "addresses follow without padding");
