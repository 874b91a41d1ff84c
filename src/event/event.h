/* What sources produce: samples, and the side events that are needed to understand them. An event
 * is one allocation, released with free(), and belongs to one thread at a time. */
#pragma once

#include "event/heap.h"
#include "event/named.h"
#include "event/vm.h"
#include "event/wait.h"
#include "process/procfs.h"
#include "profile/profile.h"
#include "unwind/step.h"

enum tk_event_type {
	TK_EVENT_SAMPLE,
	TK_EVENT_MAP,
	TK_EVENT_FORK, /* of a thread, or of a process if pid differs from the parent's */
	TK_EVENT_EXEC,
	TK_EVENT_NAME,
	TK_EVENT_EXIT,    /* of a thread */
	TK_EVENT_FOUND,   /* the mappings that follow replace all the files that the process had */
	TK_EVENT_WARNING, /* the text is in `extra` */
	TK_EVENT_LABEL,   /* for the thread's samples from now on; an empty value takes it away */
	TK_EVENT_MARK,
	TK_EVENT_GAP, /* side events were lost */
	TK_EVENT_HEAP,
	TK_EVENT_TITLE, /* the name that a process has given itself, or "", is in `extra` */
};

/* The stack of a sample that has no snapshot of its own. */
struct tk_earlier_stack {
	uint64_t id;         /* of an earlier snapshot of the same thread, or 0 */
	uint64_t same_as_id; /* of another that must have given the same stack, or 0 */
	/* The root that stands for it if there is none, as when that snapshot was dropped. */
	enum tk_stop otherwise;
};

static inline struct tk_earlier_stack tk_stack_of(uint64_t snapshot_id)
{
	return (struct tk_earlier_stack){ snapshot_id, .otherwise = TK_STOP_LOST };
}

/* It says all that is needed to store it. */
struct tk_sample_event {
	uint32_t metric; /* its id in the profile; set by capture */
	enum tk_state state;
	uint64_t weight;
	uint32_t ticks;       /* with none, it only gives later samples their stack */
	uint64_t since_ns;    /* when it began, if that is not the event's time; or 0 */
	uint64_t duration_ns; /* 0 for an instant */
	bool is_unfinished;   /* it goes on at this weight a tick, and will come again when it ends */
	bool may_be_thinned;  /* it is a tick of CPU time, and no more than that */

	const struct tk_named_stack *named; /* or NULL. With one, `earlier` has only its root. */
	struct tk_earlier_stack earlier;    /* if that is zeroed, the rest counts */
	struct tk_snapshot snapshot;
	uint64_t id;             /* by which later samples refer to this snapshot, or 0 */
	uint64_t forgets_id;     /* of an earlier one that none will refer to again, or 0 */
	const char *kernel_text; /* from /proc/TID/stack, or NULL */
	struct tk_vm vm;         /* set by capture, if it has such frames */

	struct tk_allocation allocation;

	/* Why it waits, or which lock it holds. With an earlier snapshot, that has said it already. */
	struct tk_wait wait;
	uint64_t held_locks[TK_WATCHES_A_THREAD]; /* as its watches showed */
	bool is_watched_late;                     /* after the snapshot, and not with it */
	/* With these the snapshot is no sample, but the waker of that thread's wait. An interrupt, or a
	 * thread outside the target, has only a name, and the event has the woken thread's ids. */
	pid_t woken_tid;
	char waker_name[TK_THREAD_NAME_SIZE];
	uint64_t woken_ns; /* for a wait: the time of its waker's event, or 0 */
};

/* What a program says of itself. */
struct tk_note {
	const char *name;
	const char *value;       /* of a label, or a marker's detail; may be empty */
	uint64_t since_ns;       /* of a marker; 0 for now */
	uint64_t owner_mem_addr; /* a runtime's thread, which can move between the kernel's; or 0 */
};

struct tk_event {
	enum tk_event_type type;
	pid_t pid;
	pid_t tid;
	uint64_t time_ns;
	size_t size;           /* of the allocation */
	const char *container; /* for EXEC and FOUND, set by the recorder; NULL if unknown */
	const char *unit;      /* of systemd's; likewise */
	union {
		struct tk_sample_event sample;
		struct {
			struct tk_region region;
			struct tk_module *module; /* set, and held, by the recorder */
			char build_id[41];        /* in hex, if a perf.data file has it here */
		} map;
		struct {
			pid_t pid;
			pid_t tid;
		} parent;
		struct tk_note note;
		struct tk_heap_change heap;
		char name[TK_THREAD_NAME_SIZE]; /* for EXEC and NAME */
	};
	uint64_t extra[]; /* what the pointers above point into */
};

static inline bool tk_sample_has_snapshot(const struct tk_event *event)
{
	return event->type == TK_EVENT_SAMPLE && !event->sample.earlier.otherwise;
}

struct tk_timed_event {
	uint64_t time_ns;
	struct tk_event *event;
};

/* Owns its events. Zeroed, it is empty. */
struct tk_events {
	TK_VEC(struct tk_timed_event) list;
	uint64_t dropped; /* for want of memory */
};

/* NULL when memory runs out. The extra bytes are not cleared. */
struct tk_event *tk_event_new(enum tk_event_type type, pid_t pid, pid_t tid, uint64_t time_ns,
                              size_t extra_size);
struct tk_event *tk_event_new_map(pid_t pid, pid_t tid, uint64_t time_ns,
                                  const struct tk_region *region);
struct tk_event *tk_event_new_warning(const char *text);
/* A sample of time with no snapshot of its own. It lasts for its ticks, unless it is on the CPU. */
struct tk_event *tk_event_new_span(pid_t pid, pid_t tid, enum tk_state state,
                                   struct tk_earlier_stack stack, uint64_t since_ns, uint64_t ticks,
                                   uint64_t period_ns);
/* A sample with a copy of that stack, and as yet no time, weight or ticks. */
struct tk_event *tk_event_new_named_sample(pid_t pid, pid_t tid,
                                           const struct tk_named_stack *stack);
/* For LABEL and MARK. */
struct tk_event *tk_event_new_note(enum tk_event_type type, pid_t pid, pid_t tid,
                                   const struct tk_note *note);
/* With a copy of the change's text. */
struct tk_event *tk_event_new_heap(pid_t pid, uint64_t time_ns, struct tk_heap_change change);
/* For EXEC and NAME. */
struct tk_event *tk_event_new_named(enum tk_event_type type, pid_t pid, pid_t tid, uint64_t time_ns,
                                    const char *name);

/* How much a sample will hold, at most. */
struct tk_sample_room {
	size_t kernel_frames;
	size_t fp_frames;
	size_t spans;
	size_t managed_bytes; /* a multiple of 8 */
	size_t stack_bytes;
};

/* Builds a sample. Zeroed, it has no event. */
struct tk_sample_builder {
	struct tk_event *event;
	struct tk_span *spans;
	size_t spans_left;
	uint8_t *bytes;
	size_t bytes_left;
	uint8_t *managed;
	size_t managed_left;
};

/* Starts a running sample of one tick, with the addresses copied from the two arrays. */
bool tk_sample_begin(struct tk_sample_builder *builder, const struct tk_sample_room *room,
                     const void *kernel_frames, const void *fp_frames);
/* These do nothing once the room is used up. */
void tk_sample_add_managed(struct tk_sample_builder *builder, const void *bytes, size_t len);
void tk_sample_add_memory(struct tk_sample_builder *builder, uint64_t mem_addr, const void *bytes,
                          size_t len);

/* Takes the event, which may be NULL. */
void tk_events_add(struct tk_events *events, struct tk_event *event);
/* Moves those up to that time out of a list that is in time order. */
void tk_events_move_until(struct tk_events *into, struct tk_events *from, uint64_t until_ns);
void tk_events_clear(struct tk_events *events);
