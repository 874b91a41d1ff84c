/* The rings of all hooked processes: it takes them in, reads them no faster than their samples are
 * unwound, and tells each process what it needs to know. One thread at a time. */
#pragma once

#include "source/alloc/ring_reader.h"
#include "source/source.h"

struct tk_hooked {
	struct tk_ring_reader reader;
	uint64_t notes;   /* of enum tk_ring_note, as last read */
	uint64_t program; /* as in its struct tk_stat */
	bool is_forked;
	bool is_replaced; /* by an exec */
	bool has_warned_of_frees;
	/* How far it had been read a moment ago. */
	uint64_t mark, mark_ns;
	struct tk_followed *stand_in; /* for its first thread, where side events come from /proc */
};

/* Zeroed but for the setup, it is empty. */
struct tk_rings {
	const struct tk_source_setup *setup;
	TK_VEC(struct tk_hooked) list;
	uint64_t since_ns; /* samples from before it are left out */
	bool is_stopped;
	uint64_t next_sweep_ns;
	uint64_t lost_samples_of_ended;
	/* As of the last collection. */
	uint64_t lost_samples;
	uint64_t unread_ns; /* the time of the oldest record that was left, or 0 */
	bool was_busy;
};

void tk_rings_clear(struct tk_rings *rings);

/* Takes the ring. */
void tk_rings_add(struct tk_rings *rings, struct tk_alloc_ring *ring, pid_t pid,
                  struct tk_events *events);
void tk_rings_collect(struct tk_rings *rings, struct tk_events *events);
void tk_rings_observe(struct tk_rings *rings, const struct tk_event *event);
/* What is in them by now is still read. */
void tk_rings_stop(struct tk_rings *rings);

/* A ring of the process's present program that has any of these notes, or NULL. Valid until the
 * next change. */
const struct tk_hooked *tk_rings_find(const struct tk_rings *rings, pid_t pid, uint64_t notes);

/* Adds a warning that starts with the name of the process. */
void tk_warn_about(pid_t pid, const char *text, struct tk_events *events);
