/* Cgroup paths, and the containers that they name. */
#pragma once

#include "user/base/intmap.h"
#include "user/base/vec.h"

struct cgroups {
	char *mount; /* Of the version 2 hierarchy; NULL if it is not mounted. */
	int mount_fd;
	struct intmap paths; /* By id. */
};

void cgroups_init(struct cgroups *cgroups);
void cgroups_deinit(struct cgroups *cgroups);

/*
 * The path of a thread's cgroup, to be freed; NULL if it cannot be had any more. If the thread has
 * gone, its parent (or 0) stands for it in the version 1 hierarchies.
 */
char *cgroups_path(struct cgroups *cgroups, uint64_t id, uint32_t tid, uint32_t parent);

/* The id that Docker, containerd, CRI-O or Podman put in a path, to be freed; else NULL. */
char *container_of_cgroup(const char *path);

/* Opens a version 2 cgroup, given as a directory or as /proc/PID/cgroup shows it. */
int cgroup_open(const char *path);
/* Visits each process in the cgroup and below it. */
void cgroup_visit_members(int directory_fd, void (*visit)(void *context, uint32_t pid),
			  void *context);
