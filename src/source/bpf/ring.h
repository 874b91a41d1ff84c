/* Reads the BPF program's ring, and puts its records together into samples. One thread at a time.
 */
#pragma once

#include "source/bpf/wakes.h"

struct tk_bpf_assembly {
	struct tk_sample_builder builder;
	struct tk_bpf_header header;
	uint32_t pages_left;
};

/* Zeroed, it is closed. */
struct tk_bpf_ring {
	struct tk_wakes *wakes; /* takes all but the ticks */
	size_t size;
	uint64_t *consumer_position;
	const uint64_t *producer_position; /* the records start a page later */
	TK_VEC(struct tk_bpf_assembly) by_writer;
};

bool tk_bpf_ring_open(struct tk_bpf_ring *ring, int map_fd, size_t size, struct tk_error *err);
void tk_bpf_ring_close(struct tk_bpf_ring *ring);
void tk_bpf_ring_collect(struct tk_bpf_ring *ring, struct tk_events *events);
