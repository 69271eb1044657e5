/* Finds where an output path leads, without following a link that another user planted. */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct destination {
	int directory; /* An O_PATH descriptor, which the caller closes. */
	char name[NAME_MAX + 1];
	/* A device, a FIFO or an open descriptor: it is written to, never replaced. */
	bool is_stream;
};

int destination_find(const char *path, struct destination *ret);

/* Unless something is there: a private directory of the invoking user's. */
int destination_make_directory(const char *path);

/* Links in /proc are made by the kernel, and only the kernel can follow them. */
bool is_in_proc(int fd);
