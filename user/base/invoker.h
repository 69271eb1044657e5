#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The user on whose behalf the program runs: under sudo the one who typed it, else ourselves. */
struct invoker {
	uid_t uid;
	gid_t gid;
};

struct invoker invoking_user(void);
/* Root, ourselves or the invoking user. */
bool is_trusted_user(uid_t user);
