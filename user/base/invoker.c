#include "user/base/invoker.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

static bool id_from_environment(const char *name, uint32_t *id)
{
	const char *text = getenv(name);
	char *end = NULL;

	if (!text)
		return false;

	unsigned long value = strtoul(text, &end, 10);

	*id = (uint32_t)value;
	return end != text && !*end && value < UINT32_MAX;
}

struct invoker invoking_user(void)
{
	struct invoker sudo;

	if (geteuid() == 0 && id_from_environment("SUDO_UID", &sudo.uid) &&
	    id_from_environment("SUDO_GID", &sudo.gid))
		return sudo;
	return (struct invoker){ geteuid(), getegid() };
}

bool is_trusted_user(uid_t user)
{
	return user == 0 || user == geteuid() || user == invoking_user().uid;
}
