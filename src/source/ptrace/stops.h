/* Stops threads with ptrace, each for one look, and lets them go at once. A tracer that stayed
 * would see every signal, turn ignored ones into EINTR, take part in job control, and keep setuid
 * programs and debuggers from working. What a stop changes in a thread is put right before it goes
 * on.
 *
 * All calls come from the tracing thread, and SIGCHLD must be blocked in the whole process. */
#pragma once

#include "source/ptrace/reaper.h"
#include "source/ptrace/stop_guard.h"
#include "source/stack_copy.h"
#include "source/tracee.h"

/* A thread that has been asked to stop. */
struct tk_stop_request {
	pid_t pid;
	pid_t tid;
	uint64_t first_stack_top_mem_addr;
	uint64_t due_ns;     /* the time that a sample of it stands for */
	uint64_t stopped_ns; /* about when it stopped; until then, when it was last found not to have */
};

struct tk_stops {
	/* Called while the thread is stopped, with the events that tk_stops_serve() was given. */
	void (*look)(void *context, const struct tk_stop_request *request,
	             const struct tk_tracee *tracee, struct tk_events *events);
	void *context;

	TK_VEC(struct tk_stop_request) requests;
	struct tk_stop_guard guard; /* has a hold for each request */
	struct tk_reaper reaper;    /* watches the requests for threads that are not the first */
	bool is_unwatched; /* the reaper could not take a request, so no more are made until all are
	                      served */
	int child_signal_fd;
};

/* For one that is zeroed but for the first two members. Close it even if this fails. */
bool tk_stops_open(struct tk_stops *stops, struct tk_error *err);
void tk_stops_close(struct tk_stops *stops);

/* Returns at once. False if the thread was not asked; errno is then EPERM if it may not be. */
bool tk_stops_request(struct tk_stops *stops, struct tk_stop_request request);

/* Whether it has been asked, and not yet let go. */
bool tk_stops_has(const struct tk_stops *stops, pid_t tid);

/* Looks at the threads that have stopped, and lets them go. With NULL events it does not look. */
void tk_stops_serve(struct tk_stops *stops, struct tk_events *events);
/* The same until only that many requests are left, or for a moment, without sleeping. */
void tk_stops_serve_at_once(struct tk_stops *stops, size_t left, struct tk_events *events);
/* The same until none is left, or the time is up. */
void tk_stops_serve_all(struct tk_stops *stops, uint64_t patience_ns, struct tk_events *events);

/* A descriptor that becomes readable when a thread stops, or -1 if none is to. Reset it then. */
int tk_stops_fd(const struct tk_stops *stops);
void tk_stops_reset_fd(const struct tk_stops *stops);
