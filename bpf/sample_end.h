/* The last step of every sample, in the sampler or in the runtimes' walkers. */
#pragma once

#include "bpf/walk.h"

static __always_inline void count_loss(void)
{
	__u32 cpu = bpf_get_smp_processor_id();
	__u64 *count = bpf_map_lookup_elem(&losses, &cpu);

	if (count)
		++*count;
}

static __always_inline void send_sample(struct walk *walk)
{
	void *ring = ring_of(walk->cpu);

	/* Stamped last, so that no sample lands in a ring long after its time. */
	walk->record.time_ns = bpf_ktime_get_ns();
	send_words(walk, RECORD_SAMPLE);
	if (walk->lost)
		count_loss();

	__u64 used = ring ? bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) : 0;

	/* The reader sleeps unless it has a table to supply or the ring is filling. */
	if (walk->is_urgent || used > settings.ring_size / 4)
		ring_doorbell();
}
