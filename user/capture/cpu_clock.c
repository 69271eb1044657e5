#include "user/capture/cpu_clock.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "user/capture/side_band.h"

enum {
	LARGEST_RECORD = PATH_MAX + 256
};

static int explain_refusal(uint32_t cpu)
{
	if (errno == EACCES || errno == EPERM)
		return fail_errno(
			"cannot open a perf event; it takes CAP_PERFMON, or CAP_SYS_ADMIN "
			"if kernel.perf_event_paranoid is above 2");
	return fail_errno("cannot open a perf event on CPU %u", cpu);
}

int cpu_clock_open(struct cpu_clock *clock, uint32_t cpu, const struct cpu_clock_options *options)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = options->program < 0 ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = options->period_ns,
		.disabled = 1,
		.exclude_idle = 1,
		.watermark = 1,
		.wakeup_watermark = options->data_size / 8,
	};

	side_band_request(&attributes);

	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return explain_refusal(cpu);

	void *memory = mmap(NULL, getpagesize() + options->data_size, PROT_READ | PROT_WRITE,
			    MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return fail_errno("cannot map a perf ring; grant CAP_IPC_LOCK or raise ulimit -l");
	*clock = (struct cpu_clock){ take_fd(&fd), memory, options->data_size };
	if (options->program >= 0 && ioctl(clock->fd, PERF_EVENT_IOC_SET_BPF, options->program))
		return fail_errno("cannot attach the sampler to CPU %u", cpu);
	return 0;
}

void cpu_clock_close(struct cpu_clock *clock)
{
	if (!clock->page)
		return;
	munmap(clock->page, getpagesize() + clock->data_size);
	close(clock->fd);
	clock->page = NULL;
}

int cpu_clock_start(struct cpu_clock *clock)
{
	return ioctl(clock->fd, PERF_EVENT_IOC_ENABLE, 0) ? fail_errno("cannot start sampling") : 0;
}

void cpu_clock_stop(struct cpu_clock *clock)
{
	if (clock->page)
		ioctl(clock->fd, PERF_EVENT_IOC_DISABLE, 0);
}

bool cpu_clock_read(struct cpu_clock *clock, bool consume,
		    void (*visit)(void *context, struct cursor record), void *context)
{
	if (!clock->page)
		return false;

	const uint8_t *data = (const uint8_t *)clock->page + clock->page->data_offset;
	uint64_t head = __atomic_load_n(&clock->page->data_head, __ATOMIC_ACQUIRE);
	uint64_t tail = clock->page->data_tail;
	AUTO_BUFFER byte_vec joined = { 0 };

	for (uint64_t at = tail; at < head;) {
		size_t offset = at % clock->data_size;
		size_t size =
			((const struct perf_event_header *)(const void *)(data + offset))->size;
		size_t before_wrap = clock->data_size - offset;

		if (size > before_wrap) {
			put_bytes(&joined, data + offset, before_wrap);
			put_bytes(&joined, data, size - before_wrap);
		}
		visit(context,
		      cursor_over(size > before_wrap ? joined.items : data + offset, size));
		at += size;
	}
	if (consume && head != tail)
		__atomic_store_n(&clock->page->data_tail, head, __ATOMIC_RELEASE);
	return head - tail > clock->data_size - LARGEST_RECORD;
}
