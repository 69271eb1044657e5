/* Gives the kernel a process's mappings, each with the address of its table. */
#pragma once

#include "user/capture/process.h"

void layout_publish(struct tracked_process *process, struct arena *arena,
		    struct layout_slot *slots);
void layout_withdraw(struct tracked_process *process, struct arena *arena,
		     struct layout_slot *slots);
