#include "user/capture/processes.h"

#include "user/base/clock.h"
#include "user/capture/discovery.h"
#include "user/capture/layouts.h"
#include "user/capture/runtimes.h"

/* A dying process is still sampled after its exit has been logged. */
#define EXIT_GRACE_NS NS_PER_SECOND

enum {
	MANY_MAPPINGS = 500,
	PAUSE_PER_MAPPING_NS = 20000,
};

struct tracked_process *processes_find(const struct processes *processes, uint32_t pid)
{
	return intmap_get_pointer(&processes->by_pid, pid);
}

static void start_epoch(struct processes *processes, struct tracked_process *process)
{
	if (!++processes->last_epoch)
		++processes->last_epoch;
	process->epoch = processes->last_epoch;
}

static struct tracked_process *find_or_add(struct processes *processes, uint32_t pid)
{
	struct tracked_process *process = processes_find(processes, pid);

	if (!process) {
		process = xcalloc(1, sizeof(*process));
		process->pid = pid;
		start_epoch(processes, process);
		intmap_put_pointer(&processes->by_pid, pid, process);
	}
	return process;
}

struct tracked_process *processes_target(struct processes *processes, uint32_t pid)
{
	struct tracked_process *process = find_or_add(processes, pid);

	process->is_target = true;
	return process;
}

void processes_retire_origin(struct processes *processes, struct tracked_process *process)
{
	struct message message = { .type = MESSAGE_RETIRE_ORIGIN, .origin = process->origin };

	if (process->origin)
		outbox_write(processes->outbox, &message, NULL);
	process->origin = NULL;
}

void processes_forget_program(struct processes *processes, struct tracked_process *process)
{
	layout_withdraw(process, processes->arena, processes->slots);
	processes_retire_origin(processes, process);
	mappings_clear(&process->mappings);
	start_epoch(processes, process);
	free(take_pointer(process->executable));
	process->complete_since_ns = 0;
	process->identity = 0;
	process->was_read_from_proc = process->has_own_root = false;
	process->cgroup_id = 0;
}

static void destroy(struct processes *processes, struct tracked_process *process)
{
	processes_forget_program(processes, process);
	root_unref(process->root);
	free(process->cgroup);
	free(process);
}

static void remove_pid(struct processes *processes, uint32_t pid)
{
	struct tracked_process *process = processes_find(processes, pid);

	if (process)
		destroy(processes, process);
	intmap_remove(&processes->by_pid, pid);
}

void processes_deinit(struct processes *processes)
{
	intmap_for_each(entry, &processes->by_pid)
		destroy(processes, entry->pointer);
	intmap_free(&processes->by_pid);
	vec_free(&processes->exited);
	vec_free(&processes->to_publish);
}

void processes_want_published(struct processes *processes, struct tracked_process *process)
{
	if (!process->is_to_be_published)
		vec_push(&processes->to_publish, process->pid);
	process->is_to_be_published = true;
}

void processes_layout_changed(struct processes *processes, struct tracked_process *process)
{
	process->layout_is_current = false;
	if (process->layout.cells)
		processes_want_published(processes, process);
}

/* Each layout is built whole and outlives its use, so a large one is renewed less often. */
static bool is_too_soon_to_publish(const struct tracked_process *process, uint64_t now_ns)
{
	return !process->layout_is_current && process->mappings.count > MANY_MAPPINGS &&
	       now_ns - process->published_ns < process->mappings.count * PAUSE_PER_MAPPING_NS;
}

void processes_publish(struct processes *processes)
{
	uint64_t now_ns = monotonic_ns();
	size_t kept = 0;

	vec_for_each(pid, &processes->to_publish) {
		struct tracked_process *process = processes_find(processes, *pid);

		if (!process)
			continue;
		process->is_to_be_published =
			process->identity && is_too_soon_to_publish(process, now_ns);
		if (process->is_to_be_published) {
			layout_withdraw(process, processes->arena, processes->slots);
			processes->to_publish.items[kept++] = *pid;
		} else if (process->identity) {
			process->has_runtime_settings =
				runtimes_publish(process, processes->runtime_loader);
			process->published_ns = now_ns;
			layout_publish(process, processes->arena, processes->slots);
		}
	}
	processes->to_publish.count = kept;
}

static void unmap(struct processes *processes, struct tracked_process *process, uint64_t start,
		  uint64_t end, bool is_for_file)
{
	bool was_mapped = mappings_overlap(&process->mappings, start, end);

	if (mappings_remove(&process->mappings, start, end) || (was_mapped && is_for_file))
		start_epoch(processes, process);
	processes_layout_changed(processes, process);
}

/* To get huge pages, some programs replace part of their own code with an anonymous copy of it. */
static bool is_copy_of_program(const struct tracked_process *process,
			       const struct mapping_report *report)
{
	const struct mapping *replaced = mappings_find(&process->mappings, report->start);

	return is_generated_code(report) && is_of_program(process, replaced) &&
	       report->end <= replaced->end;
}

void processes_map(struct processes *processes, struct tracked_process *process,
		   const struct mapping_report *report, uint64_t time_ns)
{
	if (mappings_find_same(&process->mappings, report) || is_copy_of_program(process, report))
		return;

	struct mapped_file *file = mapped_file_create(report, time_ns + processes->clock_to_unix);

	unmap(processes, process, report->start, report->end, file->state != FILE_GENERATED);
	mappings_insert(&process->mappings, (struct mapping){ report->start, report->end,
							      process->epoch, .file = file });
	/* An exec maps the program before anything else. */
	if (!process->executable && process->complete_since_ns && file->state != FILE_GENERATED)
		process->executable = xstrdup(file->path);
}

static void inherit(struct tracked_process *child, const struct tracked_process *parent)
{
	memcpy(child->name, parent->name, COMM_SIZE);
	child->parent_pid = parent->pid;
	child->executable = parent->executable ? xstrdup(parent->executable) : NULL;
	child->cgroup = parent->cgroup ? xstrdup(parent->cgroup) : NULL;
	child->root = parent->root ? root_ref(parent->root) : NULL;
	child->is_target = parent->is_target;
	child->complete_since_ns = parent->complete_since_ns;
	mappings_copy(&child->mappings, &parent->mappings, child->epoch);
}

static void apply_fork(struct processes *processes, const struct event *event)
{
	struct tracked_process *parent = processes_find(processes, event->parent_pid);
	struct tracked_process *known = processes_find(processes, event->pid);

	/* Our own child is a target already. */
	if (known && known->awaits_exec)
		return;
	remove_pid(processes, event->pid);
	if (processes->target == TARGET_ALL && (int32_t)event->parent_pid > 0)
		parent = processes_target(processes, event->parent_pid);
	if (!parent)
		return;
	/* The child may be gone before it can be read itself. */
	if (parent->is_target && processes_is_doubtful(processes, parent, 0))
		processes_discover(processes, parent, parent->pid, 0, event->time_ns);
	struct tracked_process *child = find_or_add(processes, event->pid);

	inherit(child, parent);
	child->began_ns = event->time_ns + processes->clock_to_unix;
}

static void note_exit(struct processes *processes, struct tracked_process *process,
		      uint64_t time_ns)
{
	if (!process->exited_ns)
		vec_push(&processes->exited, process->pid);
	process->exited_ns = time_ns;
}

static void apply_blindness(struct processes *processes, const struct event *event)
{
	if (event->until_ns <= processes->blind_until_ns)
		return;
	processes->blind_until_ns = event->until_ns;
	processes->may_have_missed_exits = true;
}

void processes_apply(struct processes *processes, const struct event *event)
{
	struct tracked_process *process = processes_find(processes, event->pid);

	if (event->type == EVENT_BLIND)
		apply_blindness(processes, event);
	if (event->type == EVENT_FORK)
		return apply_fork(processes, event);
	/* Any process may yet join the cgroup, and after an exec its events say all there is. */
	if (event->type == EVENT_EXEC && processes->target != TARGET_PIDS)
		process = find_or_add(processes, event->pid);
	if (!process)
		return;

	switch (event->type) {
	case EVENT_EXEC:
		processes_forget_program(processes, process);
		process->complete_since_ns = event->time_ns;
		process->began_ns = event->time_ns + processes->clock_to_unix;
		process->awaits_exec = false;
		process->exited_ns = 0;
		__attribute__((fallthrough));
	case EVENT_RENAME:
		strncpy(process->name, event->name, COMM_SIZE - 1);
		break;
	case EVENT_EXIT:
		note_exit(processes, process, event->time_ns);
		break;
	case EVENT_MAP:
		processes_map(processes, process, &event->mapping, event->time_ns);
		break;
	case EVENT_UNMAP:
		unmap(processes, process, event->mapping.start, event->mapping.end, true);
		break;
	default:
		break;
	}
}

static bool exists(uint32_t pid)
{
	return getpgid((pid_t)pid) >= 0 || errno != ESRCH;
}

void processes_reap(struct processes *processes, uint64_t now_ns)
{
	size_t kept = 0;

	if (processes->may_have_missed_exits)
		intmap_for_each(entry, &processes->by_pid)
			if (!exists(entry->key))
				note_exit(processes, entry->pointer, now_ns);
	processes->may_have_missed_exits = false;

	vec_for_each(pid, &processes->exited) {
		struct tracked_process *process = processes_find(processes, *pid);

		if (!process || !process->exited_ns)
			continue;
		/* It was gone a round ago, so all of its samples have been handled. */
		if (now_ns - process->exited_ns >= EXIT_GRACE_NS && process->is_gone) {
			remove_pid(processes, *pid);
			continue;
		}
		process->is_gone = !exists(*pid);
		processes->exited.items[kept++] = *pid;
	}
	processes->exited.count = kept;
}
