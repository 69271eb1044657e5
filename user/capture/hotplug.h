/* A CPU's perf event dies when the CPU goes offline, so each return must be noticed. */
#pragma once

/* A descriptor that is readable when the kernel announces a device, or -1. */
int hotplug_open(void);
/* The next CPU that came online, or -1 if there are no more for now. */
int hotplug_next_cpu(int fd);
