#include "user/record/target.h"

#include <poll.h>
#include <sys/syscall.h>

#include "user/capture/cgroups.h"
#include "user/capture/procfs.h"

static bool is_named(const struct target *target, uint32_t pid)
{
	vec_for_each(known, &target->pids)
		if (*known == pid)
			return true;
	return false;
}

static int watch_process(struct target *target, uint32_t pid)
{
	if (is_named(target, pid))
		return 0;

	int fd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (fd < 0)
		return fail_errno("cannot watch process %u", pid);
	vec_push(&target->pids, pid);
	vec_push(&target->exit_fds, fd);
	return 0;
}

/* The id of any of its threads names a process too. */
static int add_process(struct target *target, uint32_t id)
{
	struct task_status status;

	if (!procfs_status(id, &status))
		return fail("there is no process %u; find its PID with ps or pgrep", id);
	if (eaccess(task_path(id, "ns/pid").text, F_OK) && errno == EACCES)
		return fail("process %u is closed to us; run as root, or grant CAP_SYS_PTRACE", id);
	if (watch_process(target, status.pid))
		return -1;
	if (poll(&(struct pollfd){ *vec_last(&target->exit_fds), POLLIN, 0 }, 1, 0) > 0)
		return fail("process %u has already exited; choose one that is running", id);
	return 0;
}

static bool has_other_children(const struct target *target, uint32_t pid)
{
	AUTO_FREE char *entry = xasprintf("task/%u/children", pid);
	AUTO_BUFFER byte_vec storage = { 0 };
	char *list = read_small_file(task_path(pid, entry).text, &storage);

	for (uint32_t child; list && (child = strtoul(list, &list, 10));)
		if (!is_named(target, child) && child != (uint32_t)getpid())
			return true;
	return false;
}

/* Arguments can hold secrets, so of a running process only the program is recorded. */
static void describe(struct target *target, const struct target_request *request)
{
	byte_vec *text = &target->command_line;
	struct task_stat stat;

	for (char *const *word = request->command; word && *word; word++)
		vec_push(&target->arguments, *word);
	vec_for_each(pid, &target->pids)
		if (!request->command && procfs_stat(*pid, &stat))
			put_format(text, "%s%s (%u)", text->count ? ", " : "", stat.name, *pid);
	if (request->cgroup)
		put_format(text, "cgroup %s", request->cgroup);
	if (text->count)
		vec_push(&target->arguments, buffer_string(text));
	vec_push(&target->arguments, NULL);
}

int target_open(struct target *target, const struct target_request *request)
{
	*target =
		(struct target){ .kind = request->all ? TARGET_ALL : TARGET_PIDS, .cgroup_fd = -1 };
	if (request->cgroup) {
		target->kind = TARGET_CGROUP;
		target->cgroup_fd = cgroup_open(request->cgroup);
		if (target->cgroup_fd < 0)
			return -1;
	}
	if (request->command &&
	    (launch_prepare(&target->launch, request->command, request->keeps_stdout) ||
	     watch_process(target, target->launch.pid)))
		return -1;
	for (size_t i = 0; i < request->pid_count; i++)
		if (add_process(target, request->pids[i]))
			return -1;
	vec_for_each(pid, &target->pids)
		target->has_earlier_children |= has_other_children(target, *pid);
	describe(target, request);
	return 0;
}

void target_close(struct target *target)
{
	launch_deinit(&target->launch);
	vec_for_each(fd, &target->exit_fds)
		close(*fd);
	close_at(&target->cgroup_fd);
	vec_free(&target->exit_fds);
	vec_free(&target->pids);
	vec_free(&target->arguments);
	vec_free(&target->command_line);
}

bool target_has_exited(struct target *target, int timeout_ms)
{
	while (target->exit_fds.count &&
	       poll(&(struct pollfd){ *vec_last(&target->exit_fds), POLLIN, 0 }, 1, timeout_ms) > 0)
		close(target->exit_fds.items[--target->exit_fds.count]);
	return target->pids.count && !target->exit_fds.count;
}
