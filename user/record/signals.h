/* The signals that end a recording. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

struct signals {
	int fd; /* Readable when one has come. */
	bool has_come;
	bool came_from_terminal; /* Then a launched command has had it too. */
};

/* Blocks them, so call it before any thread is started. */
int signals_open(struct signals *signals, bool has_command);
void signals_close(struct signals *signals);

/* True if one was waiting. */
bool signals_take(struct signals *signals);

/* For while the last samples are written: one more signal sets the flag, and the next one kills. */
void signals_let_through(struct signals *signals);
extern atomic_bool user_is_impatient;
