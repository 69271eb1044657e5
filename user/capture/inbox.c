/*
 * A mapping is logged before any code in it can run. So once the clock has been read, everything
 * that the samples up to that time depend on is already in some ring. Later events wait for the
 * next round.
 */
#include "user/capture/inbox.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "user/capture/cpu_clock.h"
#include "user/capture/hotplug.h"
#include "user/capture/side_band.h"
#include "user/unwind/inner_map.h"

enum {
	SIDE_BAND_SIZE = 256 << 10,
	KEPT_BUFFER_SIZE = 256 << 10,
};

enum letter_source {
	FROM_SAMPLER,
	FROM_REUSE,
	FROM_SIDE_BAND,
	FROM_BLINDNESS,
};

/* An event that has been copied out of its ring. */
struct letter {
	uint64_t time_ns;
	size_t offset;
	uint32_t size;
	uint32_t pid;
	uint32_t cpu;
	enum letter_source source;
};

struct mailbag {
	VEC(struct letter) letters;
	byte_vec bytes;
};

struct cpu {
	struct inbox *inbox;
	uint32_t number;
	int ring_fd;
	struct cpu_clock clock;
	uint64_t last_side_band_ns;
	byte_vec unfinished; /* The records of a sample whose last one is yet to come. */
	uint32_t serial;
};

struct inbox {
	struct sampler *sampler;
	struct cpu_clock_options clock_options;
	struct cpu *cpus;
	struct ring_buffer *rings;
	int epoll_fd;
	int hotplug_fd;
	uint64_t drained_ns;
	struct mailbag bag;
	size_t next; /* In the bag. */
};

static void post(struct mailbag *bag, struct letter letter, const void *bytes)
{
	letter.offset = bag->bytes.count;
	put_bytes(&bag->bytes, bytes, letter.size);
	vec_push(&bag->letters, letter);
}

static void post_from(struct cpu *cpu, enum letter_source source, uint64_t time_ns, uint32_t pid,
		      const void *bytes, size_t size)
{
	post(&cpu->inbox->bag, (struct letter){ time_ns, 0, size, pid, cpu->number, source },
	     bytes);
}

static int receive_record(void *context, void *record, size_t size)
{
	struct cpu *cpu = context;
	const struct record_header *header = record;
	const struct sample_record *sample = record;
	const struct reuse_record *reuse = record;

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
	if (header->type == RECORD_SAMPLE) {
		post_from(cpu, FROM_SAMPLER, sample->time_ns, sample->pid, cpu->unfinished.items,
			  cpu->unfinished.count);
		cpu->unfinished.count = 0;
	}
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
	uint64_t until_ns = sampler_now(cpu->inbox->sampler);

	post_from(cpu, FROM_BLINDNESS, from_ns, 0, &until_ns, sizeof(until_ns));
}

static void collect_side_band(struct cpu *cpu)
{
	if (cpu_clock_read(&cpu->clock, true, receive_side_band, cpu))
		post_blindness(cpu, cpu->last_side_band_ns);
}

/* Edge-triggered: a ring that merely holds data is no reason to wake. */
static int watch(struct inbox *inbox, int fd)
{
	struct epoll_event interest = { .events = EPOLLIN | EPOLLET, .data.fd = fd };

	if (epoll_ctl(inbox->epoll_fd, EPOLL_CTL_ADD, fd, &interest))
		return fail_errno("cannot watch a ring");
	return 0;
}

static int add_ring(struct cpu *cpu)
{
	struct inbox *inbox = cpu->inbox;

	cpu->ring_fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "stackprof_ring", 0, 0,
				      inbox->sampler->ring_size, NULL);
	if (cpu->ring_fd < 0 || ring_buffer__add(inbox->rings, cpu->ring_fd, receive_record, cpu))
		return fail_errno("cannot make a ring buffer for CPU %u", cpu->number);
	return inner_map_set(inbox->sampler->rings_map, cpu->number, cpu->ring_fd);
}

static int add_doorbell(struct inbox *inbox)
{
	inbox->rings = ring_buffer__new(inbox->sampler->doorbell_map, receive_record, NULL, NULL);
	if (!inbox->rings)
		return fail_errno("cannot map a ring buffer");
	return watch(inbox, inbox->sampler->doorbell_map);
}

static int start_cpu(struct cpu *cpu)
{
	cpu_clock_close(&cpu->clock);
	if (cpu_clock_open(&cpu->clock, cpu->number, &cpu->inbox->clock_options))
		return errno == ENODEV ? 0 : -1;
	if (cpu->ring_fd < 0 && add_ring(cpu))
		return -1;
	if (cpu_clock_start(&cpu->clock))
		return -1;
	return watch(cpu->inbox, cpu->clock.fd);
}

struct inbox *inbox_create(struct sampler *sampler, uint64_t period_ns)
{
	struct inbox *inbox = xcalloc(1, sizeof(*inbox));
	inbox->sampler = sampler;
	inbox->clock_options =
		(struct cpu_clock_options){ period_ns, SIDE_BAND_SIZE, sampler->sample_program };
	inbox->cpus = xcalloc(sampler->cpu_count, sizeof(*inbox->cpus));
	inbox->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	inbox->hotplug_fd = hotplug_open();
	if (inbox->hotplug_fd < 0 || watch(inbox, inbox->hotplug_fd))
		tell_user("%s", error_message());
	int result = add_doorbell(inbox);

	for (uint32_t i = 0; i < sampler->cpu_count; i++) {
		inbox->cpus[i] = (struct cpu){ .inbox = inbox, .number = i, .ring_fd = -1 };
		if (!result)
			result = start_cpu(&inbox->cpus[i]);
	}
	if (!result)
		return inbox;
	inbox_destroy(inbox);
	return NULL;
}

static void mailbag_free(struct mailbag *bag)
{
	vec_free(&bag->letters);
	vec_free(&bag->bytes);
}

void inbox_destroy(struct inbox *inbox)
{
	if (!inbox)
		return;
	for (uint32_t i = 0; i < inbox->sampler->cpu_count; i++) {
		cpu_clock_close(&inbox->cpus[i].clock);
		close_at(&inbox->cpus[i].ring_fd);
		vec_free(&inbox->cpus[i].unfinished);
	}
	ring_buffer__free(inbox->rings);
	close_at(&inbox->epoll_fd);
	close_at(&inbox->hotplug_fd);
	mailbag_free(&inbox->bag);
	free(inbox->cpus);
	free(inbox);
}

void inbox_stop(struct inbox *inbox)
{
	close_at(&inbox->hotplug_fd);
	for (uint32_t i = 0; i < inbox->sampler->cpu_count; i++)
		cpu_clock_stop(&inbox->cpus[i].clock);
}

int inbox_fd(const struct inbox *inbox)
{
	return inbox->epoll_fd;
}

static void restart_returned_cpus(struct inbox *inbox)
{
	for (int number; (number = hotplug_next_cpu(inbox->hotplug_fd)) >= 0;) {
		if ((uint32_t)number >= inbox->sampler->cpu_count)
			continue;

		struct cpu *cpu = &inbox->cpus[number];

		collect_side_band(cpu);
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

static struct event open_letter(const struct mailbag *bag, const struct letter *letter)
{
	const void *bytes = bag->bytes.items + letter->offset;
	struct event event = { .time_ns = letter->time_ns, .pid = letter->pid };
	const struct reuse_record *reuse = bytes;

	switch (letter->source) {
	case FROM_SAMPLER:
		event.type = EVENT_SAMPLE;
		event.records = cursor_over(bytes, letter->size);
		break;
	case FROM_REUSE:
		event.type = EVENT_UNMAP;
		event.mapping = (struct mapping_report){ .start = reuse->start, .end = reuse->end };
		break;
	case FROM_SIDE_BAND:
		side_band_parse(cursor_over(bytes, letter->size), &event);
		break;
	case FROM_BLINDNESS:
		event.type = EVENT_BLIND;
		event.until_ns = *(const uint64_t *)bytes;
		break;
	}
	event.cpu = letter->cpu;
	return event;
}

static int compare_letters(const void *left, const void *right)
{
	const struct letter *a = left;
	const struct letter *b = right;

	return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns)
					: COMPARE(a->offset, b->offset);
}

static void keep_the_rest(struct inbox *inbox)
{
	struct mailbag *bag = &inbox->bag;
	struct mailbag rest = { 0 };

	if (inbox->next == bag->letters.count && bag->bytes.capacity <= KEPT_BUFFER_SIZE) {
		bag->letters.count = bag->bytes.count = inbox->next = 0;
		return;
	}
	for (size_t i = inbox->next; i < bag->letters.count; i++)
		post(&rest, bag->letters.items[i], bag->bytes.items + bag->letters.items[i].offset);
	mailbag_free(bag);
	*bag = rest;
	inbox->next = 0;
}

uint64_t inbox_drain(struct inbox *inbox, event_handler *handle, void *context)
{
	struct mailbag *bag = &inbox->bag;

	acknowledge_wakeups(inbox);
	inbox->drained_ns = sampler_now(inbox->sampler);
	ring_buffer__consume(inbox->rings);
	for (uint32_t i = 0; i < inbox->sampler->cpu_count; i++) {
		struct cpu *cpu = &inbox->cpus[i];

		collect_side_band(cpu);
		if (!cpu->unfinished.count && cpu->unfinished.capacity > STACK_PAGE_SIZE)
			vec_free(&cpu->unfinished);
	}
	vec_sort(&bag->letters, compare_letters);
	while (inbox->next < bag->letters.count &&
	       bag->letters.items[inbox->next].time_ns <= inbox->drained_ns) {
		struct event event = open_letter(bag, &bag->letters.items[inbox->next++]);

		handle(context, &event);
	}
	keep_the_rest(inbox);
	return inbox->drained_ns;
}

bool inbox_has_more(const struct inbox *inbox)
{
	return inbox->bag.letters.count;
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

	for (size_t i = inbox->next; i < inbox->bag.letters.count; i++) {
		const struct letter *letter = &inbox->bag.letters.items[i];

		if (letter->pid == pid && letter->source == FROM_SIDE_BAND)
			show_side_band(&look, cursor_over(inbox->bag.bytes.items + letter->offset,
							  letter->size));
	}
	for (uint32_t i = 0; i < inbox->sampler->cpu_count; i++)
		cpu_clock_read(&inbox->cpus[i].clock, false, show_side_band, &look);
}

size_t inbox_memory(const struct inbox *inbox)
{
	size_t bytes = 0;

	for (uint32_t i = 0; i < inbox->sampler->cpu_count; i++)
		if (inbox->cpus[i].ring_fd >= 0)
			bytes += inbox->sampler->ring_size + SIDE_BAND_SIZE;
	return bytes;
}
