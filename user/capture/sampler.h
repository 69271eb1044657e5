/* The BPF programs and their maps, loaded. Nothing is pinned: all of it ends with the process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/abi.h"
#include "user/base/vec.h"

struct hook {
	int program;
	bool is_typed;
	char tracepoint[32];
};

struct named_map {
	char name[32];
	int fd;
};

struct sampler {
	uint32_t cpu_count; /* Possible CPUs, online or not. */
	uint32_t ring_size;
	int sample_program; /* -1 off-CPU. */
	int rings_map;
	int doorbell_map;
	int arena_map;
	struct layout_slot *layout_slots;
	volatile struct familiar_runs *familiar_runs;
	const volatile uint64_t *losses; /* For each CPU. */

	void *globals;
	size_t fixed_memory; /* Of all maps but the rings and the tables. */
	int64_t clock_offset;
	int naming_program;
	int orc_program;
	int listing_program;
	VEC(struct hook) wait_hooks;
	int target_pids_map;
	int target_cgroup_map;
	VEC(int) descriptors;

	/* For the program that walks the stacks of language runtimes. */
	struct sampler_settings settings;
	VEC(struct named_map) maps;
	int runtime_walker_map;
};

struct sampler *sampler_load(struct sampler_settings settings);
void sampler_destroy(struct sampler *sampler);

/* With TARGET_PIDS its children are followed. With a cgroup this is for the list alone. */
int sampler_add_target(struct sampler *sampler, uint32_t pid);
int sampler_set_cgroup(struct sampler *sampler, int directory_fd);

/* Off-CPU sampling starts with the first. The second gives a list to be read. */
int sampler_watch_waits(struct sampler *sampler);
int sampler_list_waiting(const struct sampler *sampler, enum listing_kind kind);

/* Any thread may call this. */
void sampler_set_paused(const struct sampler *sampler, bool is_paused);

/* The time on the clock that stamps samples. */
uint64_t sampler_now(const struct sampler *sampler);

/* Any thread may call this, once. Before Linux 6.2 it takes some milliseconds. */
void sampler_speed_up_kernel_stacks(const struct sampler *sampler);

/* "function" or "function [module]"; false if kallsyms has none. Any thread may call this. */
bool sampler_name_kernel_address(const struct sampler *sampler, uint64_t address,
				 char name[KERNEL_NAME_SIZE]);
