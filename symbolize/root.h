/*
 * The root directory of a target, through which every path that a target controls is opened.
 * Roots are counted references, and may be shared between threads.
 */
#pragma once

#include <stdbool.h>

struct root;

/* `directory` is "/" or "/proc/PID/root". The root outlives that process. NULL on failure. */
struct root *root_open(const char *directory);
struct root *root_ref(struct root *root);
void root_unref(struct root *root);

/* True if both are the same directory on the same mount. */
bool root_equal(const struct root *a, const struct root *b);

/*
 * Opens a regular file for reading, or returns -1 with errno set. No link or ".." leads out of
 * the root, and a FIFO or a device is refused without being opened.
 */
int root_open_file(const struct root *root, const char *path);

/* The same care for a path that the kernel or the user gave, such as /proc/PID/map_files/X. */
int open_regular_file(const char *path);
