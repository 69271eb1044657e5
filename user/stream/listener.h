/* A listening socket that is safe to make as root. */
#pragma once

#include <sys/types.h>

#include "user/base/destination.h"

struct listener {
	int fd;
	char *address;		   /* With the port that was really bound. */
	struct destination socket; /* Of a Unix socket, which is removed at the end. */
	ino_t inode;
};

/* `address` is "unix:PATH" or "tcp:[HOST:]PORT". Close the listener even on failure. */
int listener_open(struct listener *listener, const char *address);
void listener_close(struct listener *listener);

/* A connection that does not block, or -1. A Unix socket takes only its owner's, and root's. */
int listener_accept(const struct listener *listener);
