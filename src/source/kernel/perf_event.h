/* The kernel's perf events, which the `bpf` and `perf` samplers both stand on. One thread at a
 * time.
 */
#pragma once

#include <linux/perf_event.h>

#include "source/kernel/cpus.h"
#include "source/source.h"

typedef TK_VEC(int) tk_fds;

void tk_fds_close(tk_fds *fds);
void tk_perf_set_running(const tk_fds *fds, bool running);

/* A disabled event on our clock. */
struct perf_event_attr tk_perf_attr(uint32_t type, uint64_t config);
uint64_t tk_perf_highest_rate_hz(void);
bool tk_perf_sampling_attr(struct perf_event_attr *attr, const struct tk_sampling *sampling,
                           struct tk_error *err);

/* A descriptor, or -1 with the cause and its cure in err. */
int tk_perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, struct tk_error *err);

/* The one figure that the event's read_format asks for, such as its running time; or 0. */
uint64_t tk_perf_read_figure(int fd);

/* Sets the read_format to the count of lost samples, if the kernel has that, as from Linux 6.0. Its
 * own record of a loss comes only with the next sample, and so not at the end. */
void tk_perf_ask_for_losses(struct perf_event_attr *attr);

struct tk_perf_ring {
	int fd;
	struct perf_event_mmap_page *page;
};

/* One event on many threads, with a ring for each CPU. Zeroed, it is closed. */
struct tk_perf_group {
	struct perf_event_attr attr;
	TK_VEC(struct tk_perf_ring) rings;
	const struct tk_perf_group *ring_owner; /* whose rings it writes to; itself once opened */
	size_t ring_size;
	unsigned wake_divisor;
	int cpu_count;          /* that it has tried to cover */
	uint64_t next_check_ns; /* for more */
	tk_fds fds;
	size_t swept_count; /* of those, when the dead were last closed */
	uint64_t closed_figure;
	struct tk_buffer wrapped;
};

/* Rings are smaller than asked if locked memory is short. They wake a poll when 1/wake_divisor of
 * them is full, or for each record if that is 0. */
bool tk_perf_group_open(struct tk_perf_group *group, const struct perf_event_attr *attr,
                        size_t ring_size, unsigned wake_divisor, struct tk_error *err);
void tk_perf_group_close(struct tk_perf_group *group);

/* Puts the event on a thread, and on those that it will create. */
bool tk_perf_group_follow(struct tk_perf_group *group, pid_t tid, struct tk_error *err);

/* Covers CPUs that were plugged in since, with groups that share the rings of the first. It checks
 * a few times a second. True if there are any: what happened on them until now is lost. */
bool tk_perf_groups_cover_new_cpus(struct tk_perf_group *groups, size_t count,
                                   const struct tk_threads *threads, int epoll_fd,
                                   struct tk_events *warnings);

/* The sum of tk_perf_read_figure() over all its threads, those that inherited it too. */
uint64_t tk_perf_group_figure(const struct tk_perf_group *group);

/* Adds the rings to an epoll set. */
bool tk_perf_group_watch(const struct tk_perf_group *group, int epoll_fd, struct tk_error *err);

struct tk_perf_record {
	uint32_t type;
	uint16_t misc;
	uint32_t cpu;
	struct tk_reader body; /* valid during the call */
};

/* Empties the rings. */
void tk_perf_group_read(struct tk_perf_group *group,
                        void (*take)(void *context, struct tk_perf_record *record), void *context);

bool tk_epoll_add(int epoll_fd, int fd, struct tk_error *err);
/* For after it was found readable. Empty the rings behind it afterwards. */
void tk_epoll_reset(int epoll_fd);
