#include "user/capture/runtime_loader.h"

#include <bpf/bpf.h>
#include <stdarg.h>

#include <runtimes.skel.h>

static int print_log(enum libbpf_print_level level, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

static int print_log(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return level == LIBBPF_DEBUG ? 0 : vfprintf(stderr, format, arguments);
}

void runtime_loader_deinit(struct runtime_loader *loader)
{
	runtimes_bpf__destroy(take_pointer(loader->skeleton));
}

static int load(struct runtimes_bpf *skeleton, const struct sampler *sampler)
{
	struct bpf_program *program = skeleton->progs.walk_runtimes;

	skeleton->rodata->settings = sampler->settings;
	vec_for_each(shared, &sampler->maps) {
		struct bpf_map *map = bpf_object__find_map_by_name(skeleton->obj, shared->name);

		if (map && !bpf_map__is_internal(map) && bpf_map__reuse_fd(map, shared->fd))
			return -1;
	}
	if (sampler->settings.off_cpu)
		bpf_program__set_type(program, BPF_PROG_TYPE_RAW_TRACEPOINT);
	return runtimes_bpf__load(skeleton) ||
	       bpf_map_update_elem(sampler->runtime_walker_map, &(uint32_t){ 0 },
				   &(int){ bpf_program__fd(program) }, BPF_ANY);
}

int runtime_loader_load(struct runtime_loader *loader)
{
	if (!loader->has_been_tried) {
		libbpf_set_print(getenv("STACKPROF_VERIFIER_LOG") ? print_log : NULL);
		loader->has_been_tried = true;
		loader->skeleton = runtimes_bpf__open();
		if (!loader->skeleton || load(loader->skeleton, loader->sampler)) {
			tell_user(
				"the kernel refused the walkers of Haskell and Python stacks: %s; "
				"set STACKPROF_VERIFIER_LOG=1 for its reasons",
				strerror(errno));
			runtime_loader_deinit(loader);
		}
	}
	return loader->skeleton ? bpf_map__fd(loader->skeleton->maps.runtime_settings) : -1;
}
