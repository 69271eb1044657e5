#include "user/capture/origins.h"

#include "user/base/clock.h"
#include "user/base/text.h"

static const char *perf_map_advice(const struct tracked_process *process)
{
	static const struct {
		const char *file;
		const char *advice;
	} runtimes[] = {
		{ "libjvm", "start java with -XX:+PreserveFramePointer, and run 'jcmd PID "
			    "Compiler.perfmap' once it is warm" },
		{ "node", "start node with --perf-basic-prof" },
		{ "libnode", "start node with --perf-basic-prof" },
		{ "deno", "start deno with --v8-flags=--perf-basic-prof" },
		{ "libcoreclr", "set DOTNET_PerfMapEnabled=1" },
		{ "beam", "start erl with +JPperf true" },
		{ "libruby", "start ruby with --yjit-perf" },
	};

	vec_for_each(mapping, &process->mappings)
		for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
			if (!strncmp(path_base(mapping->file->path), runtimes[i].file,
				     strlen(runtimes[i].file)))
				return runtimes[i].advice;
	return "have its runtime write /tmp/perf-PID.map";
}

void origin_locate_perf_map(const struct opener *opener, struct tracked_process *process,
			    uint32_t tid, struct origin *origin)
{
	struct task_status status = { .innermost_pid = process->pid };
	struct task_stat stat;

	procfs_status(tid, &status);
	if (procfs_stat(process->pid, &stat))
		origin->started_ns = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) +
				     stat.start_ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	origin->root = root_ref(opener_root(opener, process, tid));
	origin->innermost_pid = status.innermost_pid;
	origin->uid = status.uid;
	origin->perf_map_advice = perf_map_advice(process);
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
		char *path = cgroups_path(cgroups, record->cgroup_id, record->tid);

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
