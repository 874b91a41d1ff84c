/* What /proc says about a process. It may exit at any moment, so each read can fail. Any thread. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/vec.h"

#define TK_THREAD_NAME_SIZE 16

typedef TK_VEC(pid_t) tk_pids;

/* A mapping, as the kernel describes it. */
struct tk_region {
	uint64_t start_mem_addr;
	uint64_t end_mem_addr;
	uint64_t file_off;
	dev_t device;
	uint64_t inode;      /* 0 if no file backs it */
	uint64_t generation; /* of the inode; 0 if unknown */
	const char *path;
	bool is_writable; /* these two are known only from /proc */
	bool is_data;
	bool is_inferred; /* it is no longer there: see tk_regions_parse() */
};

struct tk_proc_status {
	char state; /* 'R', 'S', 'Z' and so on */
	pid_t pid;  /* of the process, if a thread was asked about */
	pid_t parent;
	pid_t tracer;
	uid_t real_uid;
	uid_t uid; /* the two that files are opened with */
	gid_t gid;
	unsigned threads;
};

/* Opens /proc/PID/NAME. -1 with errno set on failure. */
int tk_proc_open(pid_t pid, const char *name, int flags);

/* Replaces out's content with the file's. False with errno set on failure. */
bool tk_proc_read(pid_t pid, const char *name, struct tk_buffer *out);

/* What follows "KEY:" at the start of a line of text, or "". */
const char *tk_proc_field(const char *text, const char *key);

bool tk_proc_status(pid_t pid, struct tk_proc_status *status);
bool tk_proc_has_exited(pid_t pid);

/* A thread through which the process's memory and root can be reached: the first, or another once
 * that has exited. The pid itself if there is none. */
pid_t tk_proc_live_thread(pid_t pid);

/* The id that the thread has in its own PID namespace, or 0 if it is gone. */
pid_t tk_proc_inner_id(pid_t tid);

/* Leaves "" if the thread is gone. */
void tk_proc_thread_name(pid_t tid, char name[TK_THREAD_NAME_SIZE]);

/* These add to the list. */
bool tk_proc_threads(pid_t pid, tk_pids *tids);
bool tk_proc_all(tk_pids *pids);
/* The descendants of those in the list, but not this process or its own. */
bool tk_proc_add_descendants(tk_pids *pids);

bool tk_pids_has(const tk_pids *pids, pid_t pid);

/* Reads the maps file, through a live thread if the first one has exited. */
bool tk_proc_read_maps(pid_t pid, struct tk_buffer *out);

/* Parses up to the next mapping of a maps file, and moves *text past it. The path points
 * into the text, which is changed. False at the end. */
bool tk_proc_next_mapping(char **text, struct tk_region *region);

/* Whether /proc is that of our own PID namespace. */
bool tk_proc_is_ours(void);

/* The number in a file such as /proc/sys/kernel/perf_event_paranoid, or `otherwise`. */
long tk_read_setting(const char *path, long otherwise);
