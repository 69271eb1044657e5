#include "user/capture/hotplug.h"

#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "user/base/memory.h"

int hotplug_open(void)
{
	struct sockaddr_nl kernel_events = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK,
				   NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || bind(fd, (struct sockaddr *)&kernel_events, sizeof(kernel_events)))
		return fail_errno("cannot watch for CPUs that come online");
	return take_fd(&fd);
}

int hotplug_next_cpu(int fd)
{
	static const char prefix[] = "online@/devices/system/cpu/cpu";

	for (;;) {
		char message[64] = "";

		if (recv(fd, message, sizeof(message) - 1, 0) < 0 && errno != ENOBUFS)
			return -1;
		if (!strncmp(message, prefix, strlen(prefix)))
			return (int)strtol(message + strlen(prefix), NULL, 10);
	}
}
