/* Reads the BPF program's ring, and puts its records together into samples. One thread at a time.
 */
#pragma once

#include "event/event.h"

struct tk_bpf_assembly {
	struct tk_sample_builder builder;
	uint32_t pages_left;
};

/* Zeroed, it is closed. */
struct tk_bpf_ring {
	size_t size;
	uint64_t *consumer_position;
	const uint64_t *producer_position; /* the records start a page later */
	TK_VEC(struct tk_bpf_assembly) by_cpu;
};

bool tk_bpf_ring_open(struct tk_bpf_ring *ring, int map_fd, size_t size, struct tk_error *err);
void tk_bpf_ring_close(struct tk_bpf_ring *ring);
void tk_bpf_ring_collect(struct tk_bpf_ring *ring, struct tk_events *events);
