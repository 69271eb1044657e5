/* The processes that are followed, kept up to date by events and, where those fall short, /proc. */
#pragma once

#include "user/capture/inbox.h"
#include "user/capture/outbox.h"
#include "user/capture/process.h"

struct processes {
	enum target_kind target;
	struct inbox *inbox; /* NULL until sampling starts. */
	struct outbox *outbox;
	struct arena *arena;
	struct layout_slot *slots;
	struct runtime_loader *runtime_loader;
	uint64_t clock_to_unix; /* It changes only if the clocks drift a second apart. */

	struct intmap by_pid;
	VEC(uint32_t) exited;
	VEC(uint32_t) to_publish;
	uint32_t last_epoch;
	uint64_t blind_until_ns;
	bool may_have_missed_exits;
};

void processes_deinit(struct processes *processes);

struct tracked_process *processes_find(const struct processes *processes, uint32_t pid);
/* Adds it, with nothing known, if it is new. */
struct tracked_process *processes_target(struct processes *processes, uint32_t pid);

void processes_map(struct processes *processes, struct tracked_process *process,
		   const struct mapping_report *report, uint64_t time_ns);
void processes_forget_program(struct processes *processes, struct tracked_process *process);
/* For every event but a sample. */
void processes_apply(struct processes *processes, const struct event *event);

/* Its layout must be built again, and published if the kernel has an earlier one. */
void processes_layout_changed(struct processes *processes, struct tracked_process *process);
void processes_want_published(struct processes *processes, struct tracked_process *process);
void processes_publish(struct processes *processes);

void processes_retire_origin(struct processes *processes, struct tracked_process *process);
/* Forgets those that have been gone for a while. */
void processes_reap(struct processes *processes, uint64_t now_ns);
