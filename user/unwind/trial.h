/*
 * A trial follows every path from one instruction, in a given state. It stands only if it is
 * consistent: the depth is never negative, and is zero at each return and each tail call.
 */
#pragma once

#include "user/unwind/frame_state.h"

enum {
	NO_STEP = -1
};

struct step {
	struct instruction instruction;
	struct frame_state state; /* Before the instruction. */
	uint32_t offset;
	int32_t last_call; /* The last call that the path to here came back from. */
	uint32_t order;	   /* In which the steps were reached. */
	bool is_reached : 1;
	bool is_entry : 1;
	bool is_jump_target : 1;
	bool is_known_to_return : 1; /* Of an entry. The rest are of a call. */
	bool never_returns : 1;
	bool is_suspect : 1; /* Of never returning. */
	bool is_cleared : 1;
};

struct visit {
	int32_t step;
	int32_t last_call;
	struct frame_state state;
};

/* What some path of the current trial has shown. */
struct evidence {
	bool has_returned;
	bool must_return;
	bool has_restored_sp; /* From its copy. */
};

struct scan {
	struct cursor code;
	VEC(struct step) steps;
	VEC(struct visit) certain;
	VEC(struct visit) after_calls; /* Explored last, as a call may not return. */
	VEC(int32_t) reached;	       /* By the current trial. */
	struct evidence evidence;
	bool is_guessing;
	uint32_t last_order;
	size_t budget;
};

int32_t scan_step_at(const struct scan *scan, int64_t offset);
int32_t scan_target_of(const struct scan *scan, const struct step *step);

/* If it stands, its steps stay reached, with their states. */
bool trial_run(struct scan *scan, int32_t first, struct frame_state state);
