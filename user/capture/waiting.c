/*
 * BPF walks only the current task's stack, so these are copied from outside, without stopping
 * anything. A copy counts only if its thread has not run between two looks at it.
 */
#include "user/capture/waiting.h"

#include <sys/param.h>
#include <sys/uio.h>

#include "user/base/intmap.h"

enum {
	LARGEST_COPY = 8 << 20,
};

static void put_record(byte_vec *records, enum record_type type, const void *record, size_t size,
		       const void *rest, size_t rest_size)
{
	put_bytes(records, &(uint64_t){ size + rest_size }, sizeof(uint64_t));
	put_bytes(records, &(struct record_header){ .type = type }, sizeof(struct record_header));
	put_bytes(records, (const struct record_header *)record + 1,
		  size - sizeof(struct record_header));
	put_bytes(records, rest, rest_size);
}

static void copy_stack(struct waiting_sample *sample)
{
	const struct waiting_thread *thread = &sample->thread;
	struct stack_record record = { .address = (thread->saved[SAVED_SP] - RED_ZONE) & ~7ULL };
	size_t size = thread->stack_top ? MIN(thread->stack_top - record.address, LARGEST_COPY)
					: UNKNOWN_STACK_SIZE;
	AUTO_FREE void *bytes = xreallocarray(NULL, size, 1);
	ssize_t copied = process_vm_readv((pid_t)thread->sample.tid, &(struct iovec){ bytes, size },
					  1, &(struct iovec){ (void *)record.address, size }, 1, 0);

	if (copied > 0)
		put_record(&sample->stack, RECORD_STACK, &record, sizeof(record), bytes,
			   (size_t)copied & ~7UL);
}

static FILE *open_listing(const struct sampler *sampler, enum listing_kind kind)
{
	int fd = sampler_list_waiting(sampler, kind);

	return fd < 0 ? NULL : fdopen(fd, "r");
}

static void check_copies(const struct sampler *sampler, waiting_list *list)
{
	AUTO_FCLOSE FILE *listing = open_listing(sampler, LIST_ONLY);
	struct intmap switches = { 0 };
	struct waiting_thread thread;

	while (listing && fread(&thread, sizeof(thread), 1, listing))
		intmap_put(&switches, thread.sample.tid, thread.switches + 1);
	vec_for_each(sample, list)
		if (intmap_get(&switches, sample->thread.sample.tid) != sample->thread.switches + 1)
			sample->stack.count = 0;
	intmap_free(&switches);
}

int waiting_collect(const struct sampler *sampler, enum listing_kind kind, waiting_list *list)
{
	AUTO_FCLOSE FILE *first = open_listing(sampler, kind);
	struct waiting_sample sample;

	if (!first)
		return -1;
	while (fread(&sample.thread, sizeof(sample.thread), 1, first)) {
		if (!wait_has_weight(&sample.thread.wait))
			continue;
		sample.stack = (byte_vec){ 0 };
		if (sample.thread.sample.status == WALK_NEEDS_TABLE)
			copy_stack(&sample);
		vec_push(list, sample);
	}

	if (list->count)
		check_copies(sampler, list);
	return 0;
}

void waiting_hand_over(waiting_list *list, event_handler *handle, void *context)
{
	vec_for_each(sample, list) {
		const struct waiting_thread *thread = &sample->thread;
		struct handover_record handover = { .identity = thread->identity };
		byte_vec *records = &sample->stack;

		memcpy(handover.saved, thread->saved, sizeof(handover.saved));
		if (thread->sample.status == WALK_NEEDS_TABLE)
			put_record(records, RECORD_HANDOVER, &handover, sizeof(handover), NULL, 0);
		put_record(records, RECORD_WAIT, &thread->wait, sizeof(thread->wait), NULL, 0);
		put_record(records, RECORD_SAMPLE, &thread->sample, sizeof(thread->sample),
			   thread->kernel, thread->sample.kernel_depth * sizeof(uint64_t));
		handle(context,
		       &(struct event){ .type = EVENT_SAMPLE,
					.time_ns = thread->sample.time_ns,
					.pid = thread->sample.pid,
					.waiting = thread,
					.records = cursor_over(records->items, records->count) });
		vec_free(records);
	}
	vec_free(list);
}
