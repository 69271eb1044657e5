/* From the chosen targets to whole, placed stacks in an outbox. One thread drives it. */
#pragma once

#include "user/capture/outbox.h"
#include "user/capture/sampler.h"

struct capture_options {
	enum target_kind target;
	const uint32_t *pids;
	size_t pid_count;
	bool pids_await_exec; /* They are our own children, to be sampled from their exec on. */
	const char *command;  /* What they will run, or NULL. */
	int cgroup_fd;
	uint32_t frequency;
	uint32_t max_depth;
	bool off_cpu;
	bool kernel_frames;
	bool interpreter_frames;
	size_t table_budget;
	size_t backlog_budget; /* For samples that come while a table is being built. */
	size_t ring_budget;    /* For all CPUs together. */
};

/* Sampling has started when this returns. */
struct capture *capture_start(const struct capture_options *options, struct outbox *outbox);
/* Stops sampling, and writes the last messages. The outbox may be closed after this. */
int capture_stop(struct capture *capture);
/* Only once nothing reads the messages any more. */
void capture_destroy(struct capture *capture);

/* A descriptor to wait on now. It is readable when capture_drain() should be called at once. */
int capture_await(struct capture *capture);
/* Returns the longest time that may pass before it is called again. */
uint64_t capture_drain(struct capture *capture);
/* Gives back what is no longer needed. Call it every few seconds. */
void capture_tidy(struct capture *capture);

/* BPF maps and perf rings. */
size_t capture_kernel_memory(const struct capture *capture);

const struct sampler *capture_sampler(const struct capture *capture);
/* Unix time. */
uint64_t capture_start_ns(const struct capture *capture);
