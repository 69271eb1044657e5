#include "user/capture/sampler.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <sampler.skel.h>

#include "user/base/clock.h"
#include "user/capture/bpf_loader.h"
#include "user/unwind/finish.h"

#define HOST_PID_NAMESPACE_INODE 0xeffffffc /* The kernel's PROC_PID_INIT_INO. */

static bool in_host_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) || status.st_ino == HOST_PID_NAMESPACE_INODE;
}

static int run_program(int program, void *argument, size_t size)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = argument, .ctx_size_in = size);

	return bpf_prog_test_run_opts(program, &run);
}

static void configure(struct sampler_bpf *skeleton, const struct sampler_settings *settings,
		      uint32_t cpu_count)
{
	bool by_pid = settings->target == TARGET_PIDS;

	skeleton->rodata->settings = *settings;
	bpf_map__set_max_entries(skeleton->maps.rings, cpu_count);
	bpf_map__set_max_entries(skeleton->maps.losses, cpu_count);
	bpf_map__set_max_entries(skeleton->maps.rule_caches, cpu_count);
	bpf_map__set_max_entries(skeleton->maps.target_pids,
				 by_pid || settings->off_cpu ? PID_LIMIT / 64 : 1);
	bpf_map__set_max_entries(skeleton->maps.doorbell, getpagesize());
	bpf_program__set_autoload(skeleton->progs.follow_fork, by_pid);
	bpf_program__set_autoload(skeleton->progs.find_orc_tables, settings->reads_orc);
	bpf_program__set_autoload(skeleton->progs.take_sample, !settings->off_cpu);
	bpf_program__set_autoload(skeleton->progs.note_switch, settings->off_cpu);
	bpf_program__set_autoload(skeleton->progs.note_waking, settings->off_cpu);
	bpf_program__set_autoload(skeleton->progs.sample_wait, settings->off_cpu);
	bpf_program__set_autoload(skeleton->progs.list_waiting, settings->off_cpu);
}

static void keep_descriptors(struct sampler *sampler, struct bpf_object *object,
			     const struct loaded_object *loaded)
{
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_map(map, object) {
		struct named_map named = { .fd = loaded_object_map(loaded, map) };
		size_t copies =
			bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY ? sampler->cpu_count : 1;

		sampler->fixed_memory +=
			copies * bpf_map__max_entries(map) * bpf_map__value_size(map);

		snprintf(named.name, sizeof(named.name), "%s", bpf_map__name(map));
		vec_push(&sampler->maps, named);
		vec_push(&sampler->descriptors, named.fd);
	}
	bpf_object__for_each_program(program, object)
		vec_push(&sampler->descriptors, loaded_object_program(loaded, program));
}

static void *map_array(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

/* The tracepoint is the one in the program's section name. */
static struct hook hook_of(const struct loaded_object *loaded, const struct bpf_program *program)
{
	struct hook hook = {
		.program = loaded_object_program(loaded, program),
		.is_typed = bpf_program__type(program) == BPF_PROG_TYPE_TRACING,
	};

	snprintf(hook.tracepoint, sizeof(hook.tracepoint), "%s",
		 strchr(bpf_program__section_name(program), '/') + 1);
	return hook;
}

static int attach(struct sampler *sampler, struct hook hook)
{
	if (hook.program < 0)
		return 0;

	int link = bpf_raw_tracepoint_open(hook.is_typed ? NULL : hook.tracepoint, hook.program);

	if (link < 0)
		return fail_errno("cannot attach to the tracepoint %s", hook.tracepoint);
	vec_push(&sampler->descriptors, link);
	return 0;
}

static int take_over(struct sampler *sampler, const struct sampler_bpf *skeleton,
		     const struct loaded_object *loaded)
{
	uint64_t kernel_time = 0;

	keep_descriptors(sampler, skeleton->obj, loaded);
	sampler->sample_program = loaded_object_program(loaded, skeleton->progs.take_sample);
	sampler->naming_program =
		loaded_object_program(loaded, skeleton->progs.name_kernel_address);
	sampler->orc_program = loaded_object_program(loaded, skeleton->progs.find_orc_tables);
	sampler->listing_program = loaded_object_program(loaded, skeleton->progs.list_waiting);
	sampler->doorbell_map = loaded_object_map(loaded, skeleton->maps.doorbell);
	sampler->runtime_walker_map = loaded_object_map(loaded, skeleton->maps.runtime_walker);
	sampler->rings_map = loaded_object_map(loaded, skeleton->maps.rings);
	sampler->arena_map = loaded_object_map(loaded, skeleton->maps.arena);
	sampler->target_pids_map = loaded_object_map(loaded, skeleton->maps.target_pids);
	sampler->target_cgroup_map = loaded_object_map(loaded, skeleton->maps.target_cgroup);
	sampler->layout_slots = map_array(loaded_object_map(loaded, skeleton->maps.layout_slots),
					  LAYOUT_SLOTS * sizeof(struct layout_slot));
	sampler->losses = map_array(loaded_object_map(loaded, skeleton->maps.losses),
				    sampler->cpu_count * sizeof(uint64_t));
	sampler->globals =
		map_array(loaded_object_map(loaded, skeleton->maps.bss), sizeof(*skeleton->bss));
	if (!sampler->layout_slots || !sampler->losses || !sampler->globals ||
	    run_program(loaded_object_program(loaded, skeleton->progs.learn_namespace),
			&kernel_time, sizeof(kernel_time)))
		return fail_errno("cannot set up the BPF programs");

	sampler->familiar_runs = &((struct sampler_bpf__bss *)sampler->globals)->familiar_runs;

	/* The two clocks are one and the same outside a time namespace. */
	int64_t offset = (int64_t)(kernel_time - monotonic_ns());

	sampler->clock_offset = offset < 0 && offset > -(int64_t)NS_PER_SECOND / 2 ? 0 : offset;
	vec_push(&sampler->wait_hooks, hook_of(loaded, skeleton->progs.sample_wait));
	vec_push(&sampler->wait_hooks, hook_of(loaded, skeleton->progs.note_switch));
	vec_push(&sampler->wait_hooks, hook_of(loaded, skeleton->progs.note_waking));
	if (attach(sampler, hook_of(loaded, skeleton->progs.follow_fork)))
		return -1;
	return attach(sampler, hook_of(loaded, skeleton->progs.notice_reuse));
}

struct sampler *sampler_load(struct sampler_settings settings)
{
	int cpu_count = libbpf_num_possible_cpus();

	if (cpu_count < 0) {
		fail("cannot count the CPUs in /sys/devices/system/cpu; mount sysfs on /sys");
		return NULL;
	}

	struct sampler_bpf *skeleton = sampler_bpf__open();

	if (!skeleton) {
		fail_errno("cannot open the built-in BPF programs");
		return NULL;
	}
	settings.address_mask = user_address_mask();
	settings.in_host_pid_namespace = in_host_pid_namespace();
#ifdef ARCH_X86_64
	settings.reads_orc = settings.kernel_frames && !settings.off_cpu;
#endif
	settings.checks_kernel_walk = !!getenv("STACKPROF_CHECK_KERNEL_WALK");
	configure(skeleton, &settings, cpu_count);

	struct loaded_object *loaded = loaded_object_create(skeleton->obj);
	struct sampler *sampler = xcalloc(1, sizeof(*sampler));

	sampler->settings = settings;
	sampler->cpu_count = cpu_count;
	sampler->ring_size = settings.ring_size;
	if (!loaded || take_over(sampler, skeleton, loaded)) {
		sampler_destroy(sampler);
		sampler = NULL;
	}
	loaded_object_destroy(loaded);
	sampler_bpf__destroy(skeleton);
	return sampler;
}

static void report_kernel_walk_check(const struct sampler_bpf__bss *globals)
{
	const struct kernel_walk_check *check = &globals->kernel_walk_check;

	tell_user("kernel stacks: %llu the same both ways, %llu different, %llu left to the kernel",
		  check->same, check->different, check->left_to_kernel);
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	if (sampler->globals && sampler->settings.checks_kernel_walk)
		report_kernel_walk_check(sampler->globals);
	if (sampler->layout_slots)
		munmap(sampler->layout_slots, LAYOUT_SLOTS * sizeof(struct layout_slot));
	if (sampler->losses)
		munmap((void *)sampler->losses, sampler->cpu_count * sizeof(uint64_t));
	if (sampler->globals)
		munmap(sampler->globals, sizeof(struct sampler_bpf__bss));
	vec_for_each(fd, &sampler->descriptors)
		close_at(fd);
	vec_free(&sampler->maps);
	vec_free(&sampler->descriptors);
	vec_free(&sampler->wait_hooks);
	free(sampler);
}

int sampler_add_target(struct sampler *sampler, uint32_t pid)
{
	uint32_t index = pid / 64;
	uint64_t word = 0;

	bpf_map_lookup_elem(sampler->target_pids_map, &index, &word);
	word |= UINT64_C(1) << pid % 64;
	if (bpf_map_update_elem(sampler->target_pids_map, &index, &word, BPF_ANY))
		return fail_errno("cannot choose process %u", pid);
	return 0;
}

int sampler_set_cgroup(struct sampler *sampler, int directory_fd)
{
	if (bpf_map_update_elem(sampler->target_cgroup_map, &(uint32_t){ 0 }, &directory_fd,
				BPF_ANY))
		return fail_errno("cannot choose the cgroup");
	return 0;
}

int sampler_watch_waits(struct sampler *sampler)
{
	vec_for_each(hook, &sampler->wait_hooks)
		if (attach(sampler, *hook))
			return -1;
	return 0;
}

int sampler_list_waiting(const struct sampler *sampler, enum listing_kind kind)
{
	volatile struct sampler_bpf__bss *globals = sampler->globals;

	globals->listing = kind;
	globals->waits_are_over |= kind == LIST_LAST_WAITS;
	AUTO_CLOSE int link = bpf_link_create(sampler->listing_program, 0, BPF_TRACE_ITER, NULL);
	int fd = link < 0 ? -1 : bpf_iter_create(link);

	return fd < 0 ? fail_errno("cannot list the threads that are still waiting") : fd;
}

void sampler_set_paused(const struct sampler *sampler, bool is_paused)
{
	((volatile struct sampler_bpf__bss *)sampler->globals)->is_paused = is_paused;
}

uint64_t sampler_now(const struct sampler *sampler)
{
	return monotonic_ns() + (uint64_t)sampler->clock_offset;
}

void sampler_speed_up_kernel_stacks(const struct sampler *sampler)
{
	if (sampler->orc_program >= 0)
		run_program(sampler->orc_program, NULL, 0);
}

bool sampler_name_kernel_address(const struct sampler *sampler, uint64_t address,
				 char name[KERNEL_NAME_SIZE])
{
	struct kernel_name_request request = { .address = address };

	/* The kernel prints the address itself if it has no name, and that must go no further. */
	if (run_program(sampler->naming_program, &request, sizeof(request)) || !*request.name ||
	    *request.name == '0')
		return false;
	memcpy(name, request.name, KERNEL_NAME_SIZE);
	name[KERNEL_NAME_SIZE - 1] = 0;
	return true;
}
