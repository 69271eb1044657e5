#include "user/capture/capture.h"

#include <bpf/libbpf.h>
#include <sys/param.h>

#include "user/base/clock.h"
#include "user/capture/discovery.h"
#include "user/capture/eviction.h"
#include "user/capture/stacks.h"
#include "user/capture/waiting.h"

#define LISTING_INTERVAL_NS (150 * NS_PER_MS)

enum {
	LISTING_REST = 100, /* Times as long as a listing of waits took, before the next. */
	SMALLEST_RING = 256 << 10,
	USUAL_RING = 512 << 10,
	LARGEST_RING = 16 << 20,
	RING_BYTES_PER_HERTZ = 2 << 10, /* Two seconds of stacks that are 120 frames deep. */
};

struct cpu_losses {
	uint64_t counts[LOSS_REASON_COUNT]; /* Yet to be reported. */
	uint64_t reported_by_kernel;
	uint64_t throttled_ns;
};

struct capture {
	struct capture_options options;
	struct outbox *outbox;
	struct sampler *sampler;
	struct runtime_loader runtime_loader;
	struct arena *arena;
	struct binaries binaries;
	struct processes processes;
	struct opener opener;
	struct cgroups cgroups;
	struct stacks stacks;
	struct cpu_losses *losses;
	uint64_t start_ns;
	uint64_t last_time_ns; /* Of the last message. */
	uint64_t drained_ns;
	uint64_t next_listing_ns;
};

static uint32_t ring_size_for(const struct capture_options *options)
{
	size_t share = options->ring_budget / (size_t)sysconf(_SC_NPROCESSORS_ONLN);
	uint32_t size = USUAL_RING;

	while (size < LARGEST_RING && size < (uint64_t)options->frequency * RING_BYTES_PER_HERTZ)
		size *= 2;
	while (size > SMALLEST_RING && size > share)
		size /= 2;
	return size;
}

/* A stack too large to be handed over is whole from the first sample only if this is done. */
static void prepare_process(struct capture *capture, struct tracked_process *process)
{
	uint32_t tid = procfs_live_thread(process->pid);
	uint64_t now_ns = sampler_now(capture->sampler);

	if (!tid)
		return;
	processes_discover(&capture->processes, process, tid, 0, now_ns);
	vec_for_each(mapping, &process->mappings) {
		opener_open(&capture->opener, process, tid, mapping->file);
		if (mapping->file->binary)
			mapping->file->binary->used_ns = now_ns;
	}
	processes_want_published(&capture->processes, process);
	processes_publish(&capture->processes);
}

static void mark_member(void *context, uint32_t pid)
{
	struct capture *capture = context;

	processes_target(&capture->processes, pid);
	if (runtimes_are_likely_in(task_path(pid, "exe").text))
		runtime_loader_load(&capture->runtime_loader);
}

static int choose_targets(struct capture *capture)
{
	const struct capture_options *options = &capture->options;

	if (options->command && runtimes_are_likely_in(options->command))
		runtime_loader_load(&capture->runtime_loader);
	if (options->target == TARGET_CGROUP) {
		cgroup_visit_members(options->cgroup_fd, mark_member, capture);
		return sampler_set_cgroup(capture->sampler, options->cgroup_fd);
	}
	for (size_t i = 0; i < options->pid_count; i++) {
		struct tracked_process *process =
			processes_target(&capture->processes, options->pids[i]);

		process->awaits_exec = options->pids_await_exec;
		if (!process->awaits_exec)
			prepare_process(capture, process);
	}
	for (size_t i = 0; i < options->pid_count; i++)
		if (sampler_add_target(capture->sampler, options->pids[i]))
			return -1;
	return 0;
}

static void assemble(struct capture *capture)
{
	struct sampler *sampler = capture->sampler;

	capture->runtime_loader.sampler = sampler;
	capture->arena = arena_create(sampler->arena_map);
	capture->losses = xcalloc(sampler->cpu_count, sizeof(*capture->losses));
	binaries_init(&capture->binaries, capture->arena);
	cgroups_init(&capture->cgroups);
	capture->processes = (struct processes){
		.target = capture->options.target,
		.outbox = capture->outbox,
		.arena = capture->arena,
		.slots = sampler->layout_slots,
		.runtime_loader = &capture->runtime_loader,
		.clock_to_unix = clock_ns(CLOCK_REALTIME) - sampler_now(sampler),
	};
	capture->opener =
		(struct opener){ &capture->processes, &capture->binaries, root_open("/") };
	capture->stacks = (struct stacks){
		.opener = &capture->opener,
		.cgroups = &capture->cgroups,
		.max_depth = capture->options.max_depth,
		.familiar.published = sampler->familiar_runs,
		.runtimes.splice.shows_interpreter = capture->options.interpreter_frames,
	};
}

struct capture *capture_start(const struct capture_options *options, struct outbox *outbox)
{
	libbpf_set_print(NULL);

	uint64_t period_ns = NS_PER_SECOND / options->frequency;
	struct inbox *inbox =
		inbox_create(options->off_cpu ? 0 : period_ns, options->backlog_budget);
	struct sampler *sampler = sampler_load((struct sampler_settings){
		.target = options->target,
		.max_depth = options->max_depth,
		.ring_size = ring_size_for(options),
		.period_ns = period_ns,
		.off_cpu = options->off_cpu,
		.kernel_frames = options->kernel_frames,
	});

	if (!sampler) {
		inbox_destroy(inbox);
		return NULL;
	}

	struct capture *capture = xcalloc(1, sizeof(*capture));
	struct processes *processes = &capture->processes;

	*capture = (struct capture){ .options = *options, .outbox = outbox, .sampler = sampler };
	assemble(capture);

	bool is_ready = capture->opener.own_root && !choose_targets(capture);

	capture->start_ns = sampler_now(sampler) + processes->clock_to_unix;
	processes->inbox = inbox;
	if (!is_ready || inbox_start(inbox, sampler) || sampler_watch_waits(sampler)) {
		capture_destroy(capture);
		return NULL;
	}
	/* Whatever the targets mapped while they were being prepared was not logged. */
	if (!options->pids_await_exec)
		processes->blind_until_ns = sampler_now(sampler);
	return capture;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	inbox_destroy(capture->processes.inbox);
	stacks_deinit(&capture->stacks);
	processes_deinit(&capture->processes);
	binaries_deinit(&capture->binaries);
	root_unref(capture->opener.own_root);
	cgroups_deinit(&capture->cgroups);
	arena_destroy(capture->arena);
	runtime_loader_deinit(&capture->runtime_loader);
	sampler_destroy(capture->sampler);
	free(capture->losses);
	free(capture);
}

static uint64_t message_time(struct capture *capture, uint64_t time_ns)
{
	capture->last_time_ns =
		MAX(capture->last_time_ns, time_ns + capture->processes.clock_to_unix);
	return capture->last_time_ns;
}

static void handle_sample(struct capture *capture, const struct event *event)
{
	struct message message = {
		.type = MESSAGE_SAMPLE,
		.cpu = event->cpu,
		.time_ns = message_time(capture, event->time_ns),
	};

	if (stacks_complete(&capture->stacks, event, &message.sample) &&
	    !outbox_write(capture->outbox, &message, capture->stacks.frames.items))
		capture->losses[event->cpu].counts[LOST_TO_SLOW_OUTPUT]++;
}

static void handle_event(void *context, const struct event *event)
{
	struct capture *capture = context;
	struct cpu_losses *losses = &capture->losses[event->cpu];

	if (event->type == EVENT_SAMPLE)
		handle_sample(capture, event);
	else if (event->type == EVENT_THROTTLE)
		losses->throttled_ns = event->time_ns;
	else if (event->type == EVENT_UNTHROTTLE && losses->throttled_ns)
		losses->counts[LOST_TO_THROTTLING] += (event->time_ns - losses->throttled_ns) /
						      (NS_PER_SECOND / capture->options.frequency);
	else
		processes_apply(&capture->processes, event);
}

static void report_losses(struct capture *capture, uint32_t cpu)
{
	struct cpu_losses *losses = &capture->losses[cpu];
	uint64_t by_kernel = capture->sampler->losses[cpu];

	losses->counts[LOST_TO_FULL_RING] = by_kernel - losses->reported_by_kernel;
	losses->reported_by_kernel = by_kernel;
	for (enum loss_reason reason = 0; reason < LOSS_REASON_COUNT; reason++) {
		if (!losses->counts[reason])
			continue;

		struct message message = {
			.type = MESSAGE_LOSS,
			.cpu = cpu,
			.time_ns = message_time(capture, capture->drained_ns),
			.loss = { reason, losses->counts[reason] },
		};

		outbox_write(capture->outbox, &message, NULL);
		losses->counts[reason] = 0;
	}
}

static void add_to_listing(void *context, uint32_t pid)
{
	sampler_add_target(context, pid);
}

static int list_waits(struct capture *capture, enum listing_kind kind, waiting_list *waiting)
{
	if (capture->options.target == TARGET_CGROUP)
		cgroup_visit_members(capture->options.cgroup_fd, add_to_listing, capture->sampler);
	return waiting_collect(capture->sampler, kind, waiting);
}

/* The waits were listed first, so the events that they depend on are in the rings by now. */
static void drain(struct capture *capture, waiting_list *waiting)
{
	capture->drained_ns = inbox_drain(capture->processes.inbox, handle_event, capture);
	waiting_hand_over(waiting, handle_event, capture);
	processes_publish(&capture->processes);
	for (uint32_t cpu = 0; cpu < capture->sampler->cpu_count; cpu++)
		report_losses(capture, cpu);
}

uint64_t capture_drain(struct capture *capture)
{
	bool off_cpu = capture->options.off_cpu;
	waiting_list waiting = { 0 };

	if (off_cpu && monotonic_ns() >= capture->next_listing_ns) {
		uint64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		list_waits(capture, LIST_LONG_WAITS, &waiting);
		used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
		capture->next_listing_ns =
			monotonic_ns() + MAX(LISTING_INTERVAL_NS, used_ns * LISTING_REST);
	}
	drain(capture, &waiting);
	return off_cpu ? LISTING_INTERVAL_NS : NS_PER_SECOND;
}

/* The samples' clock stands still while the machine sleeps, and ignores the setting of the date. */
static void follow_wall_clock(struct capture *capture)
{
	uint64_t offset = clock_ns(CLOCK_REALTIME) - sampler_now(capture->sampler);

	if (llabs((int64_t)(offset - capture->processes.clock_to_unix)) > (int64_t)NS_PER_SECOND)
		capture->processes.clock_to_unix = offset;
}

void capture_tidy(struct capture *capture)
{
	follow_wall_clock(capture);
	processes_reap(&capture->processes, capture->drained_ns);
	evict_binaries(&capture->opener, capture->options.table_budget, capture->drained_ns);
	arena_reclaim(capture->arena);
}

int capture_stop(struct capture *capture)
{
	waiting_list waiting = { 0 };
	int result = capture->options.off_cpu ? list_waits(capture, LIST_LAST_WAITS, &waiting) : 0;

	inbox_stop(capture->processes.inbox);
	drain(capture, &waiting);
	processes_deinit(&capture->processes);
	return result;
}

int capture_await(struct capture *capture)
{
	return inbox_await(capture->processes.inbox);
}

size_t capture_kernel_memory(const struct capture *capture)
{
	return capture->sampler->fixed_memory + inbox_memory(capture->processes.inbox) +
	       arena_memory(capture->arena);
}

const struct sampler *capture_sampler(const struct capture *capture)
{
	return capture->sampler;
}

uint64_t capture_start_ns(const struct capture *capture)
{
	return capture->start_ns;
}
