/*
 * Gives events back in time order, in little memory however many there are.
 *
 * GHC writes each capability's buffer as it fills, so its logs are long runs of ordered events,
 * out of order with one another. The backlog notes where each run lies and later merges them.
 * The bytes are read again from the input if that is a plain file. Otherwise they are copied,
 * to memory at first and then to a temporary file.
 */
#pragma once

#include "user/eventlog/framing.h"

struct backlog;

/* `file` holds the stream's first byte at `file_start`, or is -1. It stays the caller's. */
struct backlog *backlog_create(const struct framing *framing, int file, uint64_t file_start);
void backlog_destroy(struct backlog *backlog);

/* `raw` is the whole event, which starts at `offset` in the stream. */
int backlog_add(struct backlog *backlog, uint64_t time, struct cursor raw, uint64_t offset);

/*
 * Takes the earliest event, unless it is later than `until`. Equal times keep the stream's order.
 * Returns 1, 0 or -1. The event is valid until the next call.
 */
int backlog_take(struct backlog *backlog, uint64_t until, const struct event **ret);
