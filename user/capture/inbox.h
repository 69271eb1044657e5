/* Every CPU's two rings, merged into one stream of events in time order. */
#pragma once

#include "user/capture/event.h"
#include "user/capture/glimpses.h"
#include "user/capture/sampler.h"

/*
 * The timers start here, so that their first period passes while the sampler loads. There are none
 * if it is 0. Between drains, `budget` bytes may pile up.
 */
struct inbox *inbox_create(uint64_t period_ns, size_t budget);
void inbox_destroy(struct inbox *inbox);
/* Sampling starts on each CPU that is online. */
int inbox_start(struct inbox *inbox, struct sampler *sampler);
void inbox_stop(struct inbox *inbox);

/*
 * A descriptor that is readable when the inbox should be drained before its usual time. The caller
 * must wait on it now: from here to the next drain, no other thread empties the rings.
 */
int inbox_await(struct inbox *inbox);

/* Hands over every event up to now. Returns that time. */
uint64_t inbox_drain(struct inbox *inbox, event_handler *handle, void *context);

/*
 * Shows, in any order, the changes to one process that have happened but are yet to be handed
 * over. /proc is always ahead of the stream by just these.
 */
void inbox_look_ahead(struct inbox *inbox, uint32_t pid, event_handler *handle, void *context);

/* NULL if there is none. Its root and program may be taken, until the end of this drain. */
struct glimpse *inbox_glimpse(struct inbox *inbox, uint64_t identity);

/* Of the rings. */
size_t inbox_memory(const struct inbox *inbox);
