/* What samplers produce: samples, and the side events that are needed to understand them. An event
 * is one allocation, released with free(), and belongs to one thread at a time. */
#pragma once

#include "object/module.h"
#include "process/procfs.h"
#include "runtime/runtime.h"

enum tk_event_type {
	TK_EVENT_SAMPLE,
	/* Time that has no copy of its own. With no ticks, it says that a sleep is still going on. */
	TK_EVENT_WAIT,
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
};

/* Which stack the time of a WAIT event goes to. */
enum tk_wait_stack {
	TK_WAIT_LAST,    /* of the thread's last blocked sample or, if runnable, of its last sample */
	TK_WAIT_IF_SAME, /* of its last two blocked samples, if they agree; or else it is lost */
	TK_WAIT_LOST,
	TK_WAIT_IN_KERNEL, /* it was running where the sampler may not look */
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
		struct {
			struct tk_snapshot snapshot;
			uint64_t weight;
			uint32_t ticks;
			uint32_t counter;        /* which of a perf.data file's */
			enum tk_state state;     /* a blocked one only gives WAIT events their stack */
			const char *kernel_text; /* from /proc/TID/stack, or NULL */
			struct tk_vm vm;         /* set by the recorder, if it has such frames */
		} sample;
		struct {
			enum tk_state state;
			enum tk_wait_stack stack;
			uint32_t ticks;
			uint64_t weight;
			uint64_t since_ns;
		} wait;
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
		char name[TK_THREAD_NAME_SIZE]; /* for EXEC and NAME */
	};
	uint64_t extra[]; /* what the pointers above point into */
};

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
struct tk_event *tk_event_new_wait(pid_t pid, pid_t tid, enum tk_state state, uint64_t since_ns,
                                   uint64_t ticks, uint64_t period_ns);
/* For LABEL and MARK. */
struct tk_event *tk_event_new_note(enum tk_event_type type, pid_t pid, pid_t tid,
                                   const struct tk_note *note);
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
void tk_events_clear(struct tk_events *events);
