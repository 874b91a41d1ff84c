/* Side events where the kernel sends none: execs, names and mappings, read from /proc just before
 * they are needed for a sample. One thread at a time. */
#pragma once

#include "process/modules.h"
#include "source/thread_poll.h"

struct tk_proc_process {
	uint64_t program;
	uint64_t mapped_pages;
	uint64_t sealed_bytes; /* that can be run and not written, as its mappings were last read */
	uint64_t measured_ns;  /* when those were last compared with the kernel's count */
	uint64_t code_hash;
	uint64_t changed_ns; /* when its code last did */
	uint64_t read_ns;
	uint64_t read_cost_ns;   /* the CPU time that the last reading took */
	bool has_faulted;        /* since then, so that another reading is due soon */
	bool seals_its_own_code; /* as YJIT does, which takes no page fault and changes no other size */
	bool checks_for_leaks;   /* it has LeakSanitizer, which must be able to trace it */
	bool has_warned;
};

/* Zeroed but for the modules, it is empty. */
struct tk_proc_events {
	struct tk_modules *modules; /* borrowed: those that its events are given */
	struct tk_map processes;
	struct tk_buffer maps;
	bool is_frugal; /* a page fault makes it read mappings soon, and not at once */
};

void tk_proc_events_clear(struct tk_proc_events *proc_events);

/* From the text of a process's maps file. */
bool tk_has_leak_checker(const char *maps);

/* Notes which program a process runs now. NULL when memory runs out. */
struct tk_proc_process *tk_proc_events_get(struct tk_proc_events *proc_events, pid_t pid);
void tk_proc_events_forget(struct tk_proc_events *proc_events, pid_t pid);

/* Adds events for whatever has changed for a thread that was just checked. */
struct tk_proc_process *tk_proc_events_refresh(struct tk_proc_events *proc_events,
                                               struct tk_followed *thread,
                                               struct tk_events *events);

/* A quicker look, for while a thread is stopped a moment after that. */
void tk_proc_events_confirm(struct tk_proc_events *proc_events, pid_t pid, pid_t tid,
                            struct tk_events *events);
