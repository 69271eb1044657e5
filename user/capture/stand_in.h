/*
 * A thread that answers a bell while the one that it is meant for is held up, as by a large table,
 * a slow file system or an output that is slow to open.
 */
#pragma once

#include <stdbool.h>

/* It starts on duty. `answer` is called each time that `bell_fd` becomes readable. */
struct stand_in *stand_in_start(int bell_fd, void (*answer)(void *context), void *context);
void stand_in_dismiss(struct stand_in *stand_in);

void stand_in_set_on_duty(struct stand_in *stand_in, bool is_on_duty);

/* Adds `fd` to an epoll set, edge-triggered: a ring that merely holds data is no reason to wake. */
int watch_edges(int epoll_fd, int fd);
