#include "user/capture/runtime_walker.h"

#include <sys/uio.h>

#include "user/base/buffer.h"

struct stack {
	char unused; /* There is no window: few threads are walked here. */
};

#include "bpf/runtimes.h"

/* The walkers pass no context, since in the kernel the target is the current task. */
static __thread struct {
	uint32_t tid;
	byte_vec *records;
	void *cache;
} current;

static bool read_target(void *to, __u64 size, __u64 address)
{
	bool is_read =
		process_vm_readv((pid_t)current.tid, &(struct iovec){ to, size }, 1,
				 &(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;

	if (!is_read)
		memset(to, 0, size);
	return is_read;
}

static bool stack_read(struct stack *stack, __u64 address, __u64 *word)
{
	return read_target(word, sizeof(*word), address);
}

static void stack_forget(struct stack *stack)
{
}

static bool is_known_code(__u64 address)
{
	return false;
}

static void send_record(struct runtime_walk *runtime, __u64 size)
{
	put_bytes(current.records, &runtime->record, sizeof(runtime->record));
	put_bytes(current.records, runtime->words, size);
}

static void *runtime_cache(void)
{
	return current.cache;
}

static void repeat(__u32 most, long (*step)(__u64 index, struct runtime_context *context),
		   struct runtime_context *context)
{
	for (__u32 index = 0; index < most && !step(index, context); index++)
		continue;
}

void runtime_walker_run(const struct runtime_task *task, const struct runtime_settings *settings,
			uint32_t max_depth, byte_vec *records)
{
	AUTO_FREE struct runtime_walk *runtime = xcalloc(1, sizeof(*runtime));
	AUTO_FREE void *cache = xcalloc(1, RUNTIME_CACHE_SIZE);

	current.tid = task->tid;
	current.records = records;
	current.cache = cache;
	runtime->task = *task;
	runtime->settings = *settings;
	walk_runtime_stack(runtime, max_depth);
}
