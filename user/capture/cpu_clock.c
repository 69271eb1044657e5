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

/*
 * Timers in step would bias the samples: a tick holds its thread up, and one that works with it on
 * another CPU is then always waiting when its own tick comes. So each period is off by up to 0.2%.
 */
static uint64_t detuned(uint64_t period_ns, uint32_t cpu)
{
	int64_t fraction = (int64_t)((cpu + 1) * MIXING_CONSTANT) >> 48;

	return period_ns + (uint64_t)((int64_t)period_ns * fraction / (INT16_MAX * 500));
}

int cpu_clock_open(struct cpu_clock *clock, uint32_t cpu, uint64_t period_ns)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = period_ns ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY,
		.sample_period = detuned(period_ns, cpu) ?: 1,
		.exclude_idle = 1,
		.watermark = 1,
		.wakeup_watermark = SIDE_BAND_SIZE / 8,
	};

	side_band_request(&attributes);
	clock->fd =
		(int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return clock->fd < 0 ? explain_refusal(cpu) : 0;
}

void cpu_clock_close(struct cpu_clock *clock)
{
	if (clock->page)
		munmap(clock->page, getpagesize() + SIDE_BAND_SIZE);
	clock->page = NULL;
	close_at(&clock->fd);
}

/* The program comes first: without one, each tick would be written to the ring. */
int cpu_clock_attach(struct cpu_clock *clock, int program)
{
	if (program >= 0 && ioctl(clock->fd, PERF_EVENT_IOC_SET_BPF, program))
		return fail_errno("cannot attach the sampler to a perf event");

	void *memory = mmap(NULL, getpagesize() + SIDE_BAND_SIZE, PROT_READ | PROT_WRITE,
			    MAP_SHARED, clock->fd, 0);

	if (memory == MAP_FAILED)
		return fail_errno("cannot map a perf ring; grant CAP_IPC_LOCK or raise ulimit -l");
	clock->page = memory;
	return 0;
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
		size_t offset = at % SIDE_BAND_SIZE;
		size_t size =
			((const struct perf_event_header *)(const void *)(data + offset))->size;
		size_t before_wrap = SIDE_BAND_SIZE - offset;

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
	return head - tail > SIDE_BAND_SIZE - LARGEST_RECORD;
}
