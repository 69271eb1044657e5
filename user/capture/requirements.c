#include "user/capture/requirements.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "user/capture/procfs.h"

#define KERNEL(major, minor, patch) ((unsigned long)(major) << 32 | (minor) << 16 | (patch))

static unsigned long parse_version(const char *text)
{
	unsigned long parts[3] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *end;

		parts[i] = strtoul(text, &end, 10) & 0xffff;
		if (*end != '.')
			break;
		text = end + 1;
	}
	return KERNEL(parts[0], parts[1], parts[2]);
}

/*
 * No probe can find this fault safely, so it takes a version check. Until commit d319f344561d
 * ("mm: Fix copy_from_user_nofault()"), reading user memory in an interrupt could deadlock.
 */
int require_kernel_named(const char *release, const char *version)
{
	static const char debian[] = "Debian "; /* Its release stays at 6.1.0. */
	const char *packaged = strstr(version, debian);
	unsigned long kernel = parse_version(packaged ? packaged + strlen(debian) : release);

	if (kernel < KERNEL(6, 1, 0))
		return fail("Linux %s is too old; boot 6.1.36 or later", release);
	if (kernel < KERNEL(6, 1, 36) || (kernel >= KERNEL(6, 2, 0) && kernel < KERNEL(6, 3, 10)))
		return fail(
			"Linux %s can freeze when a profiler reads a stack; boot 6.1.36, 6.3.10, "
			"6.4 or a later release",
			release);
	return 0;
}

int require_kernel(void)
{
	struct utsname names;

	uname(&names);
	return require_kernel_named(names.release, names.version);
}

int require_btf(void)
{
	/* Without sysfs there is no telling; the kernel then has the last word. */
	if (access("/sys/kernel/btf/vmlinux", F_OK) && !access("/sys/kernel", F_OK))
		return fail("this kernel has no BTF; boot one built with CONFIG_DEBUG_INFO_BTF=y");
	return 0;
}

bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, data);
	return data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int require_privileges(void)
{
	if (has_capability(CAP_SYS_ADMIN) ||
	    (has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		return 0;
	return fail("sampling needs root, or CAP_BPF and CAP_PERFMON; run it with sudo");
}

int require_own_procfs(void)
{
	char self[32] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	    strtol(self, NULL, 10) == getpid())
		return 0;
	return fail("/proc does not belong to this PID namespace; mount one that does, as "
		    "unshare --mount-proc would");
}

int require_frequency(uint32_t hertz)
{
	AUTO_BUFFER byte_vec text = { 0 };
	const char *limit = read_small_file("/proc/sys/kernel/perf_event_max_sample_rate", &text);

	if (!limit)
		return fail(
			"this kernel has no perf events; boot one built with CONFIG_PERF_EVENTS=y");
	if (hertz > strtoul(limit, NULL, 10))
		return fail(
			"the kernel allows at most %lu samples a second; lower -F, or raise the "
			"sysctl kernel.perf_event_max_sample_rate",
			strtoul(limit, NULL, 10));
	return 0;
}
