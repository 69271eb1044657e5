/* walk OBJECT CGROUP HZ: runs walk.bpf.c on a cgroup until it is killed. */
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int discard(void *context, void *stack, size_t size)
{
	return 0;
}

int main(int argc, char **argv)
{
	struct bpf_object *object = argc == 4 ? bpf_object__open(argv[1]) : NULL;

	if (!object || bpf_object__load(object))
		return 1;

	struct perf_event_attr clock = {
		.size = sizeof(clock),
		.type = PERF_TYPE_SOFTWARE,
		.sample_period = 1000000000 / strtoul(argv[3], NULL, 10),
	};
	int cgroup = open(argv[2], O_RDONLY);

	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		long event =
			syscall(SYS_perf_event_open, &clock, cgroup, cpu, -1, PERF_FLAG_PID_CGROUP);

		if (!bpf_program__attach_perf_event(bpf_object__next_program(object, NULL),
						    (int)event))
			return 1;
	}

	int ring_fd = bpf_object__find_map_fd_by_name(object, "ring");
	struct ring_buffer *ring = ring_buffer__new(ring_fd, discard, NULL, NULL);

	while (ring && ring_buffer__consume(ring) >= 0)
		sleep(1);
	return 1;
}
