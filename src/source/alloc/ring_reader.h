/* Turns what one process writes into its ring into events. The process can write anything there, at
 * any time. One thread at a time. */
#pragma once

#include "base/map.h"
#include "event/alloc_ring.h"
#include "event/event.h"

/* Zeroed but for the first members, it is ready. */
struct tk_ring_reader {
	struct tk_alloc_ring *ring;
	pid_t pid;
	uint64_t interval;
	uint64_t opened_ns;

	bool has_ended; /* nothing writes there any more, so a record that is not whole never will be */
	uint64_t end;   /* the position to stop at, or 0 for none */
	uint64_t tail;
	uint64_t read_ns; /* the time of the last record */
	uint64_t bytes;   /* of the process's memory that its samples can explain */
	uint64_t lost_samples;
	uint64_t lost_bytes;
	uint64_t lost_frees;
	uint64_t frees_lost_at; /* the head when more were found lost; or 0 */
	bool has_lost_frees;
	uint64_t collected_id;
	struct tk_map tids; /* by those in its own PID namespace */
};

void tk_ring_reader_clear(struct tk_ring_reader *reader);

/* The time of the next record, or 0 if none is ready. */
uint64_t tk_ring_reader_next_ns(struct tk_ring_reader *reader);

/* Reads about that many bytes at most, and leaves out samples from before since_ns. */
void tk_ring_read(struct tk_ring_reader *reader, size_t most_bytes, uint64_t since_ns,
                  struct tk_events *events);
