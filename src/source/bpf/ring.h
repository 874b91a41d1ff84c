/* Reads the BPF program's ring, and puts its records together into samples. All of a ring is
 * resident, so it starts small, and is exchanged for a larger one when the load asks for that. One
 * thread at a time. */
#pragma once

#include "source/bpf/wakes.h"

struct tk_bpf_assembly {
	struct tk_sample_builder builder;
	struct tk_bpf_header header;
	uint32_t pages_left;
};

/* Zeroed but for the first members, it is closed. */
struct tk_bpf_ring {
	struct tk_wakes *wakes; /* takes all but the ticks */
	int larger_ring_fd;     /* the program's map of that name; borrowed */
	int epoll_fd;           /* to be woken through; borrowed */
	size_t largest_size;

	size_t size;
	uint64_t *consumer_position;
	const uint64_t *producer_position; /* the records start a page later */
	int own_fd;                        /* 0 for the first ring, which is the program's */
	uint64_t lap_position;             /* where and when the reader began to go round */
	uint64_t lap_ns;
	TK_VEC(struct tk_bpf_assembly) by_writer;
};

bool tk_bpf_ring_open(struct tk_bpf_ring *ring, int map_fd, size_t size, struct tk_error *err);
void tk_bpf_ring_close(struct tk_bpf_ring *ring);
void tk_bpf_ring_collect(struct tk_bpf_ring *ring, struct tk_events *events);
