/* An unwind table while it is being built. Each source of rules adds rows in address order. */
#pragma once

#include <stdbool.h>

#include "bpf/abi.h"
#include "user/base/intmap.h"
#include "user/base/vec.h"

struct rows {
	uint64_t start; /* Of the code that the table covers. */
	uint64_t end;
	uint64_t last_address;
	VEC(uint32_t) blocks;
	VEC(uint32_t) rows;
	VEC(struct rule) rules;
	struct intmap rule_numbers;
};

void rows_init(struct rows *rows, uint64_t start, uint64_t end);
void rows_deinit(struct rows *rows);

/*
 * The rule holds from `address` until the next one that is added. A row at the last row's address
 * replaces it; one before that, or outside the code, is ignored.
 */
void rows_add(struct rows *rows, uint64_t address, struct rule rule, bool starts_function);
void rows_add_kind(struct rows *rows, uint64_t address, enum rule_kind kind, bool starts_function);
/* Completes `blocks`. */
void rows_finish(struct rows *rows);

/* Offsets are in bytes. RULE_GENERAL if a rule cannot hold them. */
struct rule rule_from_offsets(enum rule_kind kind, int64_t cfa, int64_t saved_return,
			      int64_t saved_fp);
