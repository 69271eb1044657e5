#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "user/capture/capture.h"
#include "user/capture/cgroups.h"
#include "user/capture/requirements.h"
#include "user/record/checkup.h"
#include "user/record/recording.h"

enum {
	SPARE_DESCRIPTORS = 128,
	DESCRIPTORS_PER_CPU = 3,
};

static int require_default_frequency(void)
{
	return require_frequency(DEFAULT_COMMAND_FREQUENCY);
}

/* With no target, so that nothing is sampled. */
static int require_sampler(void)
{
	struct capture_options options = {
		.target = TARGET_PIDS,
		.frequency = DEFAULT_FREQUENCY,
		.max_depth = DEFAULT_MAX_DEPTH,
		.kernel_frames = true,
		.ring_budget = DEFAULT_MAX_MEMORY,
	};
	struct outbox outbox;

	outbox_init(&outbox, 0);

	struct capture *capture = capture_start(&options, &outbox);
	int result = capture ? 0 : -1;

	capture_destroy(capture);
	outbox_deinit(&outbox);
	return result;
}

static int want_capabilities(void)
{
	if (!has_capability(CAP_SYS_PTRACE))
		return fail("without CAP_SYS_PTRACE, other users' processes have no stacks");
	if (!has_capability(CAP_DAC_READ_SEARCH))
		return fail(
			"without CAP_DAC_READ_SEARCH, other users' private files have no names");
	if (!has_capability(CAP_CHECKPOINT_RESTORE) && !has_capability(CAP_SYS_ADMIN))
		return fail("without CAP_CHECKPOINT_RESTORE, deleted libraries have no names");
	return 0;
}

static int want_descriptors(void)
{
	long needed = SPARE_DESCRIPTORS + DESCRIPTORS_PER_CPU * sysconf(_SC_NPROCESSORS_CONF);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max < (rlim_t)needed)
		return fail("the hard limit is %lu; raise it to %ld with ulimit -Hn",
			    limit.rlim_max, needed);
	return 0;
}

static int want_cgroups(void)
{
	AUTO_CLOSE int fd = cgroup_open("/");

	return fd < 0 ? -1 : 0;
}

bool check_machine(FILE *out)
{
	static const struct {
		const char *subject;
		int (*check)(void);
		bool is_required;
	} checks[] = {
		{ "kernel release", require_kernel, true },
		{ "kernel BTF", require_btf, true },
		{ "privileges", require_privileges, true },
		{ "/proc", require_own_procfs, true },
		{ "sample rate limit", require_default_frequency, true },
		{ "BPF programs and perf events", require_sampler, true },
		{ "access to other processes", want_capabilities, false },
		{ "descriptor limit", want_descriptors, false },
		{ "cgroup2, for --cgroup", want_cgroups, false },
	};
	struct utsname machine;
	bool is_fit = true;

	uname(&machine);
	fprintf(out, "Linux %s on %s, %ld CPUs online\n", machine.release, machine.machine,
		sysconf(_SC_NPROCESSORS_ONLN));
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		if (checks[i].check == require_sampler && !is_fit)
			continue;

		bool has_failed = checks[i].check();
		const char *failure = checks[i].is_required ? "FAILED" : "warning";

		fprintf(out, "  %-8s%s%s%s\n", has_failed ? failure : "ok", checks[i].subject,
			has_failed ? ": " : "", has_failed ? error_message() : "");
		is_fit &= !has_failed || !checks[i].is_required;
	}
	fputs(is_fit ? "This machine can be profiled.\n"
		     : "This machine cannot be profiled as it is.\n",
	      out);
	return is_fit;
}
