#include "user/capture/discovery.h"

#include <sys/param.h>

struct future {
	VEC(struct mapping_report) mappings; /* Without their paths. */
	bool has_new_program;
};

static void note_future(void *context, const struct event *event)
{
	struct future *future = context;

	if (event->type == EVENT_MAP)
		vec_push(&future->mappings, event->mapping);
	future->has_new_program |= event->type == EVENT_EXEC || event->type == EVENT_FORK;
}

static struct future look_ahead(struct processes *processes, uint32_t pid)
{
	struct future future = { 0 };

	if (processes->inbox)
		inbox_look_ahead(processes->inbox, pid, note_future, &future);
	return future;
}

bool processes_will_replace(struct processes *processes, uint32_t pid, uint64_t start, uint64_t end)
{
	struct future future = look_ahead(processes, pid);
	bool will = future.has_new_program;

	vec_for_each(mapping, &future.mappings)
		will |= mapping->start < end && start < mapping->end;
	vec_free(&future.mappings);
	return will;
}

bool processes_is_doubtful(const struct processes *processes, const struct tracked_process *process,
			   uint64_t identity)
{
	return process->complete_since_ns <= processes->blind_until_ns ||
	       (identity && process->identity && identity != process->identity);
}

/* A copy that a program made of its own code, to get huge pages, lies within the program's code,
 * next to a piece that is still the file's. */
static void absorb_copies_of_program(const struct tracked_process *process, mapping_list *current,
				     const struct task_stat *stat)
{
	for (size_t i = 0; i < current->count; i++) {
		struct mapping copy = current->items[i];
		struct mapping *before = mappings_find(current, copy.start - 1);
		struct mapping *piece =
			is_of_program(process, before) ? before : mappings_find(current, copy.end);

		if (copy.file->state != FILE_GENERATED || !is_of_program(process, piece) ||
		    copy.end <= stat->start_code || copy.start >= stat->end_code)
			continue;

		struct mapping whole = { copy.start, copy.end, .file = piece->file };

		mappings_remove(current, copy.start, copy.end);
		mappings_insert(current, whole);
	}
}

/* Mappings that an event will add must not be seen before it; all others are older than now. */
static void adopt_mappings(struct processes *processes, struct tracked_process *process,
			   mapping_list *current, const struct future *future, uint64_t now_ns)
{
	vec_for_each(later, &future->mappings)
		mappings_remove(current, later->start, later->end);
	vec_for_each(mapping, current) {
		struct mapping_report piece = mapping->file->report;

		piece.offset += mapping->start - piece.start;
		piece.start = mapping->start;
		piece.end = mapping->end;
		processes_map(processes, process, &piece, now_ns);
	}
}

void processes_discover(struct processes *processes, struct tracked_process *process, uint32_t tid,
			uint64_t identity, uint64_t now_ns)
{
	struct program_view live = program_view_read(process->pid, tid, identity);
	struct future future = look_ahead(processes, process->pid);
	struct glimpse *glimpse = inbox_glimpse(processes->inbox, identity);
	struct program_view *view = NULL;

	if (live.identity && !future.has_new_program && (!identity || identity == live.identity))
		view = &live;
	else if (glimpse && glimpse->program.identity == identity)
		view = &glimpse->program;

	/* What events told earlier can stand only if it is known to be of the same program run. */
	if (process->identity != (view ? view->identity : identity))
		processes_forget_program(processes, process);
	if (view) {
		if (!process->executable)
			process->executable = take_pointer(view->executable);
		if (!*process->name)
			memcpy(process->name, view->stat.name, COMM_SIZE);
		absorb_copies_of_program(process, &view->mappings, &view->stat);
		adopt_mappings(processes, process, &view->mappings, &future, now_ns);
		process->identity = view->identity;
		process->was_read_from_proc = true;
		process->complete_since_ns = MAX(now_ns, processes->blind_until_ns + 1);
		program_view_free(view);
	}
	program_view_free(&live);
	vec_free(&future.mappings);
}
