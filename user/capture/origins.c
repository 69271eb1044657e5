#include "user/capture/origins.h"

#include "user/base/clock.h"
#include "user/capture/generated.h"

void origin_locate_perf_map(const struct opener *opener, struct tracked_process *process,
			    uint32_t tid, struct origin *origin)
{
	struct task_status status = { .innermost_pid = process->pid };
	const struct jit_runtime *runtime = jit_runtime_of(&process->mappings);
	struct task_stat stat;

	if (!procfs_status(tid, &status))
		procfs_status(tid = process->pid, &status);
	origin->started_ns = process->began_ns;
	if (!process->began_ns && procfs_stat(process->pid, &stat))
		origin->started_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
				     stat.start_ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	origin->root = root_ref(opener_root(opener, process, tid));
	origin->innermost_pid = status.innermost_pid;
	origin->uid = status.uid;
	origin->perf_map_advice =
		runtime ? runtime->advice : "have its runtime write /tmp/perf-PID.map";
}

static char *copy_if_any(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

struct origin *origin_for_sample(const struct opener *opener, struct cgroups *cgroups,
				 struct tracked_process *process,
				 const struct sample_record *record, bool has_generated_code)
{
	struct origin *origin = process->origin;

	if (record->tid == record->pid || !*process->name)
		memcpy(process->name, record->comm, COMM_SIZE - 1);
	if (origin && process->cgroup_id == record->cgroup_id &&
	    !strcmp(origin->name, process->name) && (origin->root || !has_generated_code) &&
	    (origin->executable || !process->executable))
		return origin;

	if (process->cgroup_id != record->cgroup_id) {
		const struct tracked_process *parent =
			processes_find(opener->processes, process->parent_pid);
		char *path = cgroups_path(cgroups, record->cgroup_id, record->tid,
					  parent && parent->is_target ? parent->pid : 0);

		if (path) {
			free(process->cgroup);
			process->cgroup = path;
		}
		process->cgroup_id = record->cgroup_id;
	}
	processes_retire_origin(opener->processes, process);
	origin = process->origin = xcalloc(1, sizeof(*origin));
	origin->pid = process->pid;
	memcpy(origin->name, process->name, COMM_SIZE);
	origin->executable = copy_if_any(process->executable);
	origin->cgroup = copy_if_any(process->cgroup);
	origin->container = process->cgroup ? container_of_cgroup(process->cgroup) : NULL;
	if (has_generated_code)
		origin_locate_perf_map(opener, process, record->tid, origin);
	return origin;
}
