#include "user/capture/bpf_loader.h"

#include "user/base/memory.h"

#include <string.h>

#include <bpf/skel_internal.h>

enum {
	VERIFIER_LOG_SIZE = 16 << 20
};

/* The generated loader fills in one descriptor for each map, then one for each program. */
struct loaded_object {
	struct bpf_object *object;
	size_t map_count;
	struct bpf_loader_ctx context;
	struct bpf_map_desc maps[];
};

/*
 * On failure the loader closes one descriptor for each function in the object, though its stack
 * has room for only 32 and only programs have any. The reads beyond that would have it refused.
 */
static struct bpf_insn *mended_loader(const struct gen_loader_opts *loader)
{
	size_t count = loader->insns_sz / sizeof(struct bpf_insn);
	struct bpf_insn *code = xcalloc(count, sizeof(*code));

	memcpy(code, loader->insns, loader->insns_sz);
	for (struct bpf_insn *at = code; at < code + count; at++)
		if (BPF_CLASS(at->code) == BPF_LDX && at->src_reg == BPF_REG_10 && at->off >= 0)
			*at = (struct bpf_insn){ BPF_ALU64 | BPF_MOV | BPF_K,
						 .dst_reg = at->dst_reg };
	return code;
}

static int run_loader(struct loaded_object *loaded, const struct gen_loader_opts *loader)
{
	AUTO_FREE struct bpf_insn *code = mended_loader(loader);
	struct bpf_load_and_run_opts run = {
		.ctx = &loaded->context,
		.data = loader->data,
		.data_sz = loader->data_sz,
		.insns = code,
		.insns_sz = loader->insns_sz,
	};
	AUTO_FREE char *log =
		getenv("STACKPROF_VERIFIER_LOG") ? xcalloc(VERIFIER_LOG_SIZE, 1) : NULL;

	if (log) {
		loaded->context.log_level = 1;
		loaded->context.log_size = VERIFIER_LOG_SIZE - 1;
		loaded->context.log_buf = (uintptr_t)log;
	}

	int result = bpf_load_and_run(&run);

	if (log)
		fputs(log, stderr);
	return result;
}

struct loaded_object *loaded_object_create(struct bpf_object *object)
{
	LIBBPF_OPTS(gen_loader_opts, loader);
	size_t map_count = 0;
	size_t size = sizeof(struct bpf_loader_ctx);
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_map(map, object)
		map_count++;
	bpf_object__for_each_program(program, object)
		size += sizeof(struct bpf_prog_desc);
	size += map_count * sizeof(struct bpf_map_desc);

	AUTO_FREE struct loaded_object *loaded = xcalloc(1, sizeof(*loaded) + size);

	*loaded = (struct loaded_object){ object, map_count, .context.sz = size };

	int result = bpf_object__gen_loader(object, &loader);

	if (!result)
		result = bpf_object__load(object);
	if (!result)
		result = run_loader(loaded, &loader);
	if (!result)
		return take_pointer(loaded);
	if (result == -EPERM)
		fail("the kernel does not let this process load BPF programs; run it as root in the "
		     "host's user namespace, without a seccomp filter or lockdown that forbids bpf()");
	else
		fail("the kernel refused the BPF programs: %s; run 'stackprof-bpf doctor', or set "
		     "STACKPROF_VERIFIER_LOG=1 for the kernel's reasons",
		     strerror(-result));
	return NULL;
}

void loaded_object_destroy(struct loaded_object *loaded)
{
	free(loaded);
}

int loaded_object_map(const struct loaded_object *loaded, const struct bpf_map *map)
{
	size_t index = 0;

	while ((map = bpf_object__prev_map(loaded->object, map)))
		index++;
	return loaded->maps[index].map_fd;
}

int loaded_object_program(const struct loaded_object *loaded, const struct bpf_program *program)
{
	const struct bpf_prog_desc *next = (const void *)&loaded->maps[loaded->map_count];
	struct bpf_program *earlier;

	bpf_object__for_each_program(earlier, loaded->object) {
		if (earlier == program)
			break;
		next += bpf_program__autoload(earlier);
	}
	return bpf_program__autoload(program) ? next->prog_fd : -1;
}
