/* What the scheduler knows of a thread, from /proc. Any thread. */
#pragma once

#include "process/procfs.h"

/* From the schedstat file. A running thread's figures can be a kernel tick old. */
struct tk_sched {
	uint64_t run_ns;
	uint64_t delay_ns; /* spent waiting for a CPU; added when the wait ends */
	uint64_t slices;   /* how often it was given one */
};

/* From the stat file. */
struct tk_stat {
	char name[TK_THREAD_NAME_SIZE];
	char state;
	int cpu;
	uint64_t threads;        /* of its process */
	uint64_t caught_signals; /* bit N-1 for signal N */
	uint64_t minor_faults;
	uint64_t major_faults;
	uint64_t user_ns;
	uint64_t system_ns;
	/* Of the children that its process has waited for. */
	uint64_t children_minor_faults;
	uint64_t children_major_faults;
	uint64_t children_user_ns;
	uint64_t children_system_ns;
	uint64_t start_boot_ns;      /* on CLOCK_BOOTTIME */
	uint64_t stack_top_mem_addr; /* of the process's first stack */
	uint64_t program;            /* changes at an exec; 0 once it is on its way out */
};

/* A place in a sleeping thread, from the syscall file. */
struct tk_sleep_point {
	uint64_t sp;
	uint64_t pc;
	long number; /* of its system call */
	uint64_t arguments[6];
	bool is_in_call;
};

/* Opens /proc/PID/task/TID/NAME, or returns -1. */
int tk_thread_open(pid_t pid, pid_t tid, const char *name);

/* Reads a short file from its start, as a string. False if it is empty or unreadable. */
bool tk_reread(int fd, char *text, size_t size);

/* These are false, with errno set, if the thread is gone or out of reach. */
bool tk_read_sched(int fd, struct tk_sched *sched);
bool tk_read_stat(int fd, struct tk_stat *stat);
/* errno is EAGAIN if it is awake. */
bool tk_read_sleep_point(int fd, struct tk_sleep_point *sleep_point);

/* With the times and faults of all its threads. */
bool tk_read_process_stat(pid_t pid, struct tk_stat *stat);
