#include "user/record/kernel_names.h"

void kernel_namer_deinit(struct kernel_namer *namer)
{
	intmap_free(&namer->lasting);
	intmap_free(&namer->passing);
}

static frame_id look_up(struct kernel_namer *namer, uint64_t address)
{
	static const char bpf_prefix[] = "bpf_prog_";
	struct catalog *catalog = namer->naming->catalog;
	char name[KERNEL_NAME_SIZE] = "[unknown]";
	bool is_known = sampler_name_kernel_address(namer->sampler, address, name);
	char *rest = name;

	/* The compiler's clones, such as "read.cold" and "read.isra.0", are the same function. */
	const char *symbol = strsep(&rest, " ");
	struct module module = { .path = catalog_add_string(catalog, rest ? rest : "[kernel]") };
	struct frame frame = {
		.name = catalog_add_bytes(catalog, symbol, strcspn(symbol + 1, ".") + 1),
		.module = catalog_add_module(catalog, &module),
		.kind = FRAME_KERNEL,
	};
	frame_id id = catalog_add_frame(catalog, &frame);
	bool lasts = is_known && !rest && strncmp(symbol, bpf_prefix, strlen(bpf_prefix));

	intmap_put(lasts ? &namer->lasting : &namer->passing, address, id);
	return id;
}

frame_id kernel_namer_frame(struct kernel_namer *namer, uint64_t address)
{
	if (namer->generation != namer->naming->generation)
		kernel_namer_deinit(namer);
	else if (namer->batch != namer->naming->batch)
		intmap_free(&namer->passing);
	namer->generation = namer->naming->generation;
	namer->batch = namer->naming->batch;

	frame_id known = intmap_get(&namer->lasting, address);

	if (!known)
		known = intmap_get(&namer->passing, address);
	return known ? known : look_up(namer, address);
}
