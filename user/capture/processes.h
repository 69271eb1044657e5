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

/* For every event but a sample. */
void processes_apply(struct processes *processes, const struct event *event);

/* Whether /proc must be read before a sample with this identity can be unwound. */
bool processes_is_doubtful(const struct processes *processes, const struct tracked_process *process,
			   uint64_t identity);
/* Reads /proc, and winds what it says back to now. `identity` is a sample's, or 0. */
void processes_discover(struct processes *processes, struct tracked_process *process, uint32_t tid,
			uint64_t identity, uint64_t now_ns);

/* Whether any event yet to be handled replaces these addresses. */
bool processes_will_replace(struct processes *processes, uint32_t pid, uint64_t start,
			    uint64_t end);

/* Its layout must be built again, and published if the kernel has an earlier one. */
void processes_layout_changed(struct processes *processes, struct tracked_process *process);
void processes_want_published(struct processes *processes, struct tracked_process *process);
void processes_publish(struct processes *processes);

void processes_retire_origin(struct processes *processes, struct tracked_process *process);
/* Forgets those that have been gone for a while. */
void processes_reap(struct processes *processes, uint64_t now_ns);
