#include "user/capture/stacks.h"

#include <sys/param.h>

#include "user/base/clock.h"
#include "user/capture/discovery.h"
#include "user/capture/generated.h"
#include "user/unwind/cfi_program.h"

#define REREADING_INTERVAL_NS (250 * NS_PER_MS)

struct sample_in_hand {
	struct stacks *stacks;
	const struct sample_record *record;
	const struct handover_record *handover; /* NULL if the kernel did the whole walk. */
	const struct wait_record *wait;		/* NULL for a CPU sample. */
	struct tracked_process *process;
	struct mapping *last_mapping;
	const struct runtime *runtime; /* Of some frame's binary. */
	bool has_generated_code;
	bool is_in_exec;
};

void stacks_deinit(struct stacks *stacks)
{
	runtimes_deinit(&stacks->runtimes);
	familiar_deinit(&stacks->familiar);
	vec_free(&stacks->addresses);
	vec_free(&stacks->copy.pieces);
	vec_free(&stacks->frames);
}

static void unpack(struct sample_in_hand *hand, struct cursor records)
{
	struct stacks *stacks = hand->stacks;

	stacks->addresses.count = stacks->copy.pieces.count = 0;
	runtimes_begin_sample(&stacks->runtimes);
	while (cursor_left(&records)) {
		size_t size = cursor_le64(&records);
		const void *record = cursor_take(&records, size);
		const struct stack_record *piece = record;
		const struct sample_record *sample = record;

		if (piece->header.type == RECORD_STACK) {
			stack_copy_add(&stacks->copy,
				       (struct stack_piece){ piece->address, size - sizeof(*piece),
							     (const uint8_t *)(piece + 1) });
		} else if (piece->header.type == RECORD_WAIT) {
			hand->wait = record;
		} else if (piece->header.type == RECORD_HANDOVER) {
			hand->handover = record;
		} else if (piece->header.type == RECORD_RUNTIME) {
			runtimes_add_record(&stacks->runtimes, record);
		} else {
			hand->record = sample;
			vec_append(&stacks->addresses, sample + 1,
				   (size - sizeof(*sample)) / sizeof(uint64_t));
		}
	}
}

static struct mapping *opened_mapping_at(struct sample_in_hand *hand, uint64_t pc)
{
	struct mapping *mapping = hand->last_mapping;

	if (mapping && mapping->start <= pc && pc < mapping->end)
		return mapping;
	mapping = hand->last_mapping = mappings_find(&hand->process->mappings, pc);
	if (!mapping)
		return NULL;
	opener_open(hand->stacks->opener, hand->process, hand->record->tid, mapping->file);
	if (mapping->file->binary)
		mapping->file->binary->used_ns = hand->record->time_ns;
	return mapping;
}

static enum walk_status locate(void *context, uint64_t pc, struct code_place *place)
{
	struct sample_in_hand *hand = context;
	struct mapping *mapping = opened_mapping_at(hand, pc);

	if (!mapping)
		return WALK_NO_MAPPING;

	struct binary *binary = mapping->file->binary;

	if (!mapping->is_published && mapped_file_is_settled(mapping->file))
		processes_layout_changed(hand->stacks->opener->processes, hand->process);
	*place = (struct code_place){
		.table = binary ? &binary->table : NULL,
		.may_be_frameless = !binary && hand->handover &&
				    pc == hand->handover->saved[SAVED_PC] &&
				    !jit_runtime_of(&hand->process->mappings),
		.address = pc - mapping->file->bias,
	};
	return binary && !binary->image ? WALK_NO_FILE : WALK_GOES_ON;
}

static enum walk_status finish(struct sample_in_hand *hand)
{
	struct stacks *stacks = hand->stacks;
	const struct handover_record *handover = hand->handover;
	size_t kernel_depth = hand->record->kernel_depth;
	struct unfinished_walk walk = {
		.frame = handover->next,
		.stack = &stacks->copy,
		.max_depth = kernel_depth + stacks->max_depth,
		.locate = locate,
		.context = hand,
	};

	if (hand->record->status == WALK_NEEDS_ALL_REGISTERS)
		stacks->addresses.count = kernel_depth;
	if (stacks->addresses.count == kernel_depth) {
		walk.frame = first_frame(handover->saved);
		walk.saved = handover->saved;
	}
	if (hand->record->status == WALK_NEEDS_TABLE)
		processes_want_published(stacks->opener->processes, hand->process);
	return finish_walk(&walk, &stacks->addresses);
}

/* Epochs wrap around. */
static bool is_later_epoch(uint32_t epoch, uint32_t than)
{
	return (int32_t)(epoch - than) > 0;
}

/*
 * The kernel may have unwound a frame by a layout that was out of date. That frame's address is
 * right, as it came from the frame before; the ones after it are not.
 */
static enum walk_status check_kernel_walk(struct sample_in_hand *hand)
{
	address_vec *addresses = &hand->stacks->addresses;

	if (!hand->record->epoch || hand->record->epoch == hand->process->epoch)
		return WALK_GOES_ON;
	for (size_t i = hand->record->kernel_depth; i < addresses->count; i++) {
		const struct mapping *mapping =
			mappings_find(&hand->process->mappings, addresses->items[i]);

		if (!mapping || is_later_epoch(mapping->epoch, hand->record->epoch)) {
			addresses->count = i + 1;
			return WALK_STALE_TABLE;
		}
	}
	return WALK_GOES_ON;
}

static void place_kernel_frames(struct sample_in_hand *hand)
{
	struct stacks *stacks = hand->stacks;

	for (size_t i = 0; i < hand->record->kernel_depth; i++)
		vec_push(&stacks->frames, (struct raw_frame){ stacks->addresses.items[i] - (i > 0),
							      .kind = RAW_KERNEL });
}

static void place_user_frames(struct sample_in_hand *hand, enum walk_status *status)
{
	struct stacks *stacks = hand->stacks;

	for (size_t i = hand->record->kernel_depth; i < stacks->addresses.count; i++) {
		uint64_t pc = stacks->addresses.items[i];
		const struct mapping *mapping = opened_mapping_at(hand, pc);

		/* A return address that points at no code is no frame: the walk went wrong. */
		if (!mapping) {
			if (i == hand->record->kernel_depth)
				vec_push(&stacks->frames,
					 (struct raw_frame){ .kind = RAW_UNMAPPED });
			if (*status != WALK_32_BIT && *status != WALK_STALE_TABLE)
				*status = WALK_NO_MAPPING;
			return;
		}

		const struct mapped_file *file = mapping->file;

		hand->has_generated_code |= !file->binary;
		if (file->binary && file->binary->runtime)
			hand->runtime = file->binary->runtime;
		vec_push(
			&stacks->frames,
			(struct raw_frame){ pc - file->bias, file->binary,
					    .kind = file->binary ? RAW_IN_BINARY : RAW_GENERATED });
	}
}

static bool place_for_runtime(void *context, uint64_t address, struct raw_frame *frame)
{
	struct sample_in_hand *hand = context;
	struct code_place place;

	if (locate(hand, address, &place) != WALK_GOES_ON || !place.table)
		return false;
	*frame = (struct raw_frame){ place.address, hand->last_mapping->file->binary,
				     .kind = RAW_IN_BINARY };
	return true;
}

static bool recover_for_runtime(void *context, unsigned int column, uint64_t *value)
{
	struct sample_in_hand *hand = context;

	if (!hand->handover)
		return false;

	struct unfinished_walk walk = {
		.frame = first_frame(hand->handover->saved),
		.saved = hand->handover->saved,
		.stack = &hand->stacks->copy,
		.max_depth = hand->stacks->max_depth,
		.locate = locate,
		.context = hand,
	};

	return finish_recover_register(&walk, column, value);
}

static struct root *root_for_runtime(void *context)
{
	struct sample_in_hand *hand = context;

	return opener_root(hand->stacks->opener, hand->process, hand->record->tid);
}

/* The kernel walks only the current task. What is read here counts if the thread has not run. */
static void walk_waiting_runtime(struct sample_in_hand *hand, const struct waiting_thread *thread,
				 enum walk_status status)
{
	struct stacks *stacks = hand->stacks;
	struct runtime_task task = {
		.thread_pointer = thread->thread_pointer,
		.tid = hand->record->tid,
		.is_in_runtime_code = status == WALK_IN_RUNTIME,
	};
	uint64_t sp = 0, fp = 0;

	if (task.is_in_runtime_code) {
		recover_for_runtime(hand, COLUMN_SP, &sp);
		recover_for_runtime(hand, COLUMN_FP, &fp);
	}
	task.frame = (struct frame_registers){ *vec_last(&stacks->addresses), .sp = sp, .fp = fp };
	memcpy(task.saved, thread->saved, sizeof(task.saved));
	runtimes_walk_outside(&stacks->runtimes, hand->process, &task, stacks->max_depth);
	if (!procfs_is_still_asleep(task.tid, thread->switches))
		runtimes_begin_sample(&stacks->runtimes);
}

static void splice_runtime(struct sample_in_hand *hand, struct raw_sample *sample)
{
	struct stacks *stacks = hand->stacks;
	struct splice *splice = &stacks->runtimes.splice;

	splice->place = place_for_runtime;
	splice->recover = recover_for_runtime;
	splice->root = root_for_runtime;
	splice->context = hand;
	splice->sample = sample;
	runtimes_splice(&stacks->runtimes, hand->runtime, &stacks->frames,
			hand->record->kernel_depth, stacks->max_depth);
	/* The kernel keeps the settings of only so many programs. */
	if (sample->status == WALK_IN_RUNTIME && !stacks->runtimes.walked)
		processes_want_published(stacks->opener->processes, hand->process);
}

static bool is_astray(const struct sample_in_hand *hand)
{
	return hand->handover &&
	       !mappings_find(&hand->process->mappings, hand->handover->saved[SAVED_PC]);
}

/* A walk in the kernel vouches for the layout that it used, whatever events were missed. */
static void resolve_doubt(struct sample_in_hand *hand)
{
	struct processes *processes = hand->stacks->opener->processes;
	struct tracked_process *process = hand->process;
	uint64_t identity = hand->handover ? hand->handover->identity : 0;

	bool is_doubtful = (identity || !process->complete_since_ns) &&
			   processes_is_doubtful(processes, process, identity);
	bool is_first = !process->identity;

	if (identity && !is_doubtful)
		process->identity = identity;
	/* The running instruction is surely mapped, but not all mappings are logged: mremap(). */
	if (is_doubtful || is_astray(hand))
		processes_discover(processes, process, hand->record->tid, identity,
				   hand->record->time_ns);
	/* For a moment at the end of an exec, the registers are still the old program's. */
	hand->is_in_exec = is_first && !is_doubtful && is_astray(hand);
}

static void explain_cut(struct sample_in_hand *hand, enum walk_status *status)
{
	const raw_frame_vec *frames = &hand->stacks->frames;
	const struct binary *last = frames->count ? vec_last(frames)->binary : NULL;
	struct tracked_process *process = hand->process;
	uint64_t time_ns = hand->record->time_ns;

	if (*status == WALK_NO_RULE && last && !last->image)
		*status = WALK_NO_FILE;
	/* Usually the walk went wrong, but a caller may have been moved by mremap() too. */
	if (*status == WALK_NO_MAPPING && hand->handover &&
	    time_ns > process->complete_since_ns + REREADING_INTERVAL_NS +
			      process->mappings.count * NS_PER_MS)
		processes_discover(hand->stacks->opener->processes, process, hand->record->tid,
				   hand->handover->identity, time_ns);
}

bool stacks_complete(struct stacks *stacks, const struct event *event, struct raw_sample *sample)
{
	struct sample_in_hand hand = { .stacks = stacks };

	unpack(&hand, event->records);
	hand.process = processes_target(stacks->opener->processes, event->pid);
	if (!hand.record || hand.process->awaits_exec)
		return false;
	resolve_doubt(&hand);

	enum walk_status status = hand.is_in_exec ? WALK_WHOLE : check_kernel_walk(&hand);

	if (status == WALK_GOES_ON)
		status = hand.handover ? finish(&hand) : hand.record->status;
	stacks->frames.count = 0;
	place_kernel_frames(&hand);
	place_user_frames(&hand, &status);
	explain_cut(&hand, &status);
	*sample = (struct raw_sample){
		.origin = origin_for_sample(stacks->opener, stacks->cgroups, hand.process,
					    hand.record, hand.has_generated_code),
		.tid = hand.record->tid,
		.depth = stacks->frames.count,
		.status = status,
	};
	if (hand.wait)
		memcpy(sample->waits_ns, hand.wait->weights_ns, sizeof(sample->waits_ns));
	memcpy(sample->comm, hand.record->comm, COMM_SIZE - 1);
	if (hand.runtime && event->waiting)
		walk_waiting_runtime(&hand, event->waiting, status);
	if (hand.runtime || stacks->runtimes.walked)
		splice_runtime(&hand, sample);
	if (hand.record->status == WALK_NEEDS_TABLE && hand.handover && !event->waiting)
		familiar_learn(&stacks->familiar, stacks->opener, hand.process,
			       hand.handover->likeness,
			       status != WALK_NO_FILE && !hand.runtime && !hand.has_generated_code);
	return true;
}
