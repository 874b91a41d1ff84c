/* Carries events from one thread to another. It never makes the sender wait: near its budget it
 * thins ticks, and over that it drops snapshots and counts them. Other events are small, and always
 * get through. */
#pragma once

#include <pthread.h>

#include "event/event.h"
#include "event/thinning.h"

struct tk_queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct tk_events events;
	size_t bytes; /* sent, and not yet given back */
	size_t max_bytes;
	bool closed;
	tk_pids cut;
	/* The sender's. */
	struct tk_thinning thinning;
	uint64_t skipped_ticks;
};

void tk_queue_init(struct tk_queue *queue, size_t max_bytes);
void tk_queue_clear(struct tk_queue *queue);

/* Takes the first `count` events out of the list. Returns how many it dropped. */
size_t tk_queue_send(struct tk_queue *queue, struct tk_events *events, size_t count);
/* Sends a NULL in place of an event, to say that one recording ends here. False when memory
 * runs out. */
bool tk_queue_send_break(struct tk_queue *queue);
void tk_queue_close(struct tk_queue *queue);

/* Waits, and fills an empty list. False once the queue is closed and has run dry. */
bool tk_queue_receive(struct tk_queue *queue, struct tk_events *events);
/* Frees a received event, and returns its bytes to the budget. */
void tk_queue_release(struct tk_queue *queue, struct tk_event *event);

/* The way back: the receiver names a process whose stacks the sampler cuts, and the sender takes
 * those that have been named since it last did. */
void tk_queue_report_cut(struct tk_queue *queue, pid_t pid);
tk_pids tk_queue_take_cut(struct tk_queue *queue);
