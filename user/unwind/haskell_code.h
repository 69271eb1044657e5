/* What the unwinder must know of the code in a file that GHC linked. Nothing needs a symbol. */
#pragma once

#include "symbolize/image.h"

/* For code without unwind data: whether it is Haskell's, and not assembly or a bare C library. */
bool holds_haskell_code(struct image_span code);

enum rts_role {
	RTS_COLLECTOR,
	RTS_SCHEDULER,
};

struct rts_function {
	uint64_t start;
	uint64_t end;
	enum rts_role role;
};

enum {
	MOST_RTS_FUNCTIONS = 128
};

struct rts_functions {
	size_t count;
	struct rts_function items[MOST_RTS_FUNCTIONS];
};

/* Finds C functions of GHC's runtime, one of which is on the stack whenever it is in that role. */
void rts_functions_find(const struct image *image, struct rts_functions *found);
