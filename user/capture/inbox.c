/*
 * A mapping is logged before any code in it can run. So once the clock has been read, everything
 * that the samples up to that time depend on is already in some ring. Later events wait for the
 * next round.
 */
#include "user/capture/inbox.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "user/capture/cpu_clock.h"
#include "user/capture/hotplug.h"
#include "user/capture/mailbag.h"
#include "user/capture/side_band.h"
#include "user/capture/stand_in.h"
#include "user/unwind/inner_map.h"

struct cpu {
	struct inbox *inbox;
	uint32_t number;
	int ring_fd;
	struct cpu_clock clock;
	uint64_t last_side_band_ns;
	byte_vec unfinished; /* The records of a sample whose last one is yet to come. */
	uint32_t serial;
	uint64_t identity; /* These two are of the last sample that was handed over. */
	uint64_t started_ns;
};

struct inbox {
	struct sampler *sampler;
	uint32_t cpu_count;
	uint64_t period_ns;
	int epoll_fd;
	int hotplug_fd;
	int reminder_fd; /* By which the stand-in passes the doorbell on. */
	uint64_t drained_ns;
	struct mailbag bag;
	struct stand_in *stand_in;
	size_t stand_in_budget;

	pthread_mutex_t lock; /* For the rest. */
	struct cpu *cpus;
	struct ring_buffer *doorbell;
	struct ring_buffer *rings;
	struct mailbag arrivals;
	uint64_t letter_count;
	struct glimpses glimpses;
	uint64_t blind_until_ns; /* Events tell all only of a process that started later. */
	bool is_standing_in;
};

static void post_from(struct cpu *cpu, enum letter_source source, uint64_t time_ns, uint32_t pid,
		      const void *bytes, size_t size)
{
	mailbag_post(&cpu->inbox->arrivals,
		     (struct letter){ time_ns, cpu->inbox->letter_count++, size, pid, cpu->number,
				      .source = source },
		     bytes);
}

static int receive_record(void *context, void *record, size_t size)
{
	struct cpu *cpu = context;
	const struct record_header *header = record;
	const struct sample_record *sample = record;
	const struct reuse_record *reuse = record;
	const struct handover_record *handover = record;

	if (header->type == RECORD_NOTHING)
		return 0;
	if (header->type == RECORD_ADDRESS_REUSE) {
		post_from(cpu, FROM_REUSE, reuse->time_ns, reuse->pid, record, size);
		return 0;
	}
	if (header->serial != cpu->serial)
		cpu->unfinished.count = 0;
	cpu->serial = header->serial;
	put_bytes(&cpu->unfinished, &(uint64_t){ size }, sizeof(uint64_t));
	put_bytes(&cpu->unfinished, record, size);
	if (header->type == RECORD_HANDOVER) {
		cpu->identity = handover->identity;
		cpu->started_ns = handover->started_ns;
	}
	if (header->type != RECORD_SAMPLE)
		return 0;
	post_from(cpu, FROM_SAMPLER, sample->time_ns, sample->pid, cpu->unfinished.items,
		  cpu->unfinished.count);
	cpu->unfinished.count = 0;
	if (cpu->inbox->is_standing_in && sample->status == WALK_NEEDS_TABLE)
		glimpses_take(&cpu->inbox->glimpses, sample, cpu->identity,
			      cpu->started_ns <= cpu->inbox->blind_until_ns);
	return 0;
}

static void receive_side_band(void *context, struct cursor record)
{
	struct cpu *cpu = context;
	struct event event;

	if (side_band_parse(record, &event))
		post_from(cpu, FROM_SIDE_BAND, event.time_ns, event.pid, record.at,
			  cursor_left(&record));
	cpu->last_side_band_ns = event.time_ns;
}

static void post_blindness(struct cpu *cpu, uint64_t from_ns)
{
	uint64_t until_ns = cpu->inbox->blind_until_ns = sampler_now(cpu->inbox->sampler);

	post_from(cpu, FROM_BLINDNESS, from_ns, 0, &until_ns, sizeof(until_ns));
}

static void collect_side_band(struct cpu *cpu)
{
	if (cpu_clock_read(&cpu->clock, true, receive_side_band, cpu))
		post_blindness(cpu, cpu->last_side_band_ns);
}

static void collect(struct inbox *inbox)
{
	ring_buffer__consume(inbox->rings);
	for (uint32_t i = 0; i < inbox->cpu_count; i++) {
		struct cpu *cpu = &inbox->cpus[i];

		collect_side_band(cpu);
		if (!cpu->unfinished.count && cpu->unfinished.capacity > STACK_PAGE_SIZE)
			vec_free(&cpu->unfinished);
	}
}

static void collect_for_reader(void *context)
{
	struct inbox *inbox = context;

	pthread_mutex_lock(&inbox->lock);
	if (inbox->arrivals.bytes.count < inbox->stand_in_budget) {
		ring_buffer__consume(inbox->doorbell);
		eventfd_write(inbox->reminder_fd, 1);
		inbox->is_standing_in = true;
		collect(inbox);
		inbox->is_standing_in = false;
	}
	pthread_mutex_unlock(&inbox->lock);
}

static int add_ring(struct cpu *cpu)
{
	struct inbox *inbox = cpu->inbox;

	cpu->ring_fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "stackprof_ring", 0, 0,
				      inbox->sampler->ring_size, NULL);
	if (cpu->ring_fd < 0 ||
	    (inbox->rings
		     ? ring_buffer__add(inbox->rings, cpu->ring_fd, receive_record, cpu)
		     : !(inbox->rings = ring_buffer__new(cpu->ring_fd, receive_record, cpu, NULL))))
		return fail_errno("cannot make a ring buffer for CPU %u", cpu->number);
	return inner_map_set(inbox->sampler->rings_map, cpu->number, cpu->ring_fd);
}

static int add_doorbell(struct inbox *inbox)
{
	inbox->doorbell =
		ring_buffer__new(inbox->sampler->doorbell_map, receive_record, NULL, NULL);
	if (!inbox->doorbell)
		return fail_errno("cannot map a ring buffer");
	return watch_edges(inbox->epoll_fd, inbox->sampler->doorbell_map) ||
	       watch_edges(inbox->epoll_fd, inbox->reminder_fd);
}

static int start_cpu(struct cpu *cpu)
{
	struct inbox *inbox = cpu->inbox;

	if (cpu->clock.fd < 0 && cpu_clock_open(&cpu->clock, cpu->number, inbox->period_ns))
		return errno == ENODEV ? 0 : -1;
	if ((cpu->ring_fd < 0 && add_ring(cpu)) ||
	    cpu_clock_attach(&cpu->clock, inbox->sampler->sample_program))
		return -1;
	return watch_edges(inbox->epoll_fd, cpu->clock.fd);
}

struct inbox *inbox_create(uint64_t period_ns, size_t budget)
{
	struct inbox *inbox = xcalloc(1, sizeof(*inbox));

	inbox->cpu_count = MAX(libbpf_num_possible_cpus(), 0);
	inbox->period_ns = period_ns;
	inbox->cpus = xcalloc(inbox->cpu_count, sizeof(*inbox->cpus));
	inbox->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	inbox->reminder_fd = eventfd(0, EFD_CLOEXEC);
	inbox->stand_in_budget = budget;
	pthread_mutex_init(&inbox->lock, NULL);
	inbox->hotplug_fd = hotplug_open();
	if (inbox->hotplug_fd < 0 || watch_edges(inbox->epoll_fd, inbox->hotplug_fd))
		tell_user("%s", error_message());
	/* A failure here is met again, and reported, at the start. */
	for (uint32_t i = 0; i < inbox->cpu_count; i++) {
		inbox->cpus[i] = (struct cpu){ .inbox = inbox, .number = i, .ring_fd = -1 };
		cpu_clock_open(&inbox->cpus[i].clock, i, period_ns);
	}
	return inbox;
}

int inbox_start(struct inbox *inbox, struct sampler *sampler)
{
	inbox->sampler = sampler;
	if (add_doorbell(inbox))
		return -1;
	for (uint32_t i = 0; i < inbox->cpu_count; i++)
		if (start_cpu(&inbox->cpus[i]))
			return -1;
	inbox->blind_until_ns = sampler_now(sampler);
	inbox->stand_in = stand_in_start(sampler->doorbell_map, collect_for_reader, inbox);
	return inbox->stand_in ? 0 : -1;
}

void inbox_destroy(struct inbox *inbox)
{
	if (!inbox)
		return;
	stand_in_dismiss(inbox->stand_in);
	glimpses_forget(&inbox->glimpses, UINT64_MAX);
	close_at(&inbox->reminder_fd);
	for (uint32_t i = 0; i < inbox->cpu_count; i++) {
		cpu_clock_close(&inbox->cpus[i].clock);
		close_at(&inbox->cpus[i].ring_fd);
		vec_free(&inbox->cpus[i].unfinished);
	}
	ring_buffer__free(inbox->rings);
	ring_buffer__free(inbox->doorbell);
	close_at(&inbox->epoll_fd);
	close_at(&inbox->hotplug_fd);
	mailbag_free(&inbox->bag);
	mailbag_free(&inbox->arrivals);
	free(inbox->cpus);
	free(inbox);
}

void inbox_stop(struct inbox *inbox)
{
	close_at(&inbox->hotplug_fd);
	for (uint32_t i = 0; i < inbox->cpu_count; i++)
		cpu_clock_stop(&inbox->cpus[i].clock);
}

int inbox_await(struct inbox *inbox)
{
	stand_in_set_on_duty(inbox->stand_in, false);
	return inbox->epoll_fd;
}

static void restart_returned_cpus(struct inbox *inbox)
{
	for (int number; (number = hotplug_next_cpu(inbox->hotplug_fd)) >= 0;) {
		if ((uint32_t)number >= inbox->cpu_count)
			continue;

		struct cpu *cpu = &inbox->cpus[number];

		collect_side_band(cpu);
		cpu_clock_close(&cpu->clock);
		if (start_cpu(cpu))
			tell_user("%s", error_message());
		post_blindness(cpu, inbox->drained_ns);
	}
}

static void acknowledge_wakeups(struct inbox *inbox)
{
	struct epoll_event ready[64];
	int count;

	do {
		count = epoll_wait(inbox->epoll_fd, ready, ARRAY_SIZE(ready), 0);
		for (int i = 0; i < count; i++)
			if (ready[i].data.fd == inbox->hotplug_fd)
				restart_returned_cpus(inbox);
	} while (count == ARRAY_SIZE(ready));
}

uint64_t inbox_drain(struct inbox *inbox, event_handler *handle, void *context)
{
	pthread_mutex_lock(&inbox->lock);
	acknowledge_wakeups(inbox);
	/* Before the clock is read, so that an urgent event which is left over rings it again. */
	ring_buffer__consume(inbox->doorbell);
	inbox->drained_ns = sampler_now(inbox->sampler);
	collect(inbox);
	mailbag_take_all(&inbox->bag, &inbox->arrivals);
	pthread_mutex_unlock(&inbox->lock);
	stand_in_set_on_duty(inbox->stand_in, true);
	mailbag_deliver(&inbox->bag, inbox->drained_ns, handle, context);
	pthread_mutex_lock(&inbox->lock);
	glimpses_forget(&inbox->glimpses, inbox->drained_ns);
	pthread_mutex_unlock(&inbox->lock);
	return inbox->drained_ns;
}

struct glimpse *inbox_glimpse(struct inbox *inbox, uint64_t identity)
{
	if (!inbox || !identity)
		return NULL;
	pthread_mutex_lock(&inbox->lock);

	struct glimpse *glimpse = intmap_get_pointer(&inbox->glimpses.by_identity, identity);

	pthread_mutex_unlock(&inbox->lock);
	return glimpse;
}

struct look_ahead {
	uint32_t pid;
	event_handler *handle;
	void *context;
};

static void show_side_band(void *context, struct cursor record)
{
	const struct look_ahead *look = context;
	struct event event;

	if (side_band_parse(record, &event) && event.pid == look->pid)
		look->handle(look->context, &event);
}

void inbox_look_ahead(struct inbox *inbox, uint32_t pid, event_handler *handle, void *context)
{
	struct look_ahead look = { pid, handle, context };

	mailbag_peek(&inbox->bag, pid, handle, context);
	pthread_mutex_lock(&inbox->lock);
	mailbag_peek(&inbox->arrivals, pid, handle, context);
	for (uint32_t i = 0; i < inbox->cpu_count; i++)
		cpu_clock_read(&inbox->cpus[i].clock, false, show_side_band, &look);
	pthread_mutex_unlock(&inbox->lock);
}

size_t inbox_memory(const struct inbox *inbox)
{
	size_t bytes = 0;

	for (uint32_t i = 0; i < inbox->cpu_count; i++)
		if (inbox->cpus[i].ring_fd >= 0)
			bytes += inbox->sampler->ring_size + SIDE_BAND_SIZE;
	return bytes;
}
