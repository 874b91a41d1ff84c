#include "source/alloc/alloc.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/heap.h"
#include "source/alloc/go_heaps.h"
#include "source/alloc/jvms.h"

#define PAGE_BYTES ((uint64_t)getpagesize())
#define FEWEST_FAULTS_A_SAMPLE 31
#define BUSY_INTERVAL_NS TK_MS
#define IDLE_INTERVAL_NS (10 * TK_MS)
#define PROC_INTERVAL_NS (20 * TK_MS)
#define HEARTBEAT_NS (250 * TK_MS)
/* For the loader to map the hooks, and for those to send their ring. */
#define LOADING_NS TK_SECOND
/* Code, stacks and files take page faults too. */
#define UNEXPLAINED_BYTES (32 * TK_MIB)

#define ONLY_PAGES \
	"so 'alloc' has only the pages that it touched for the first time. That shows which stacks " \
	"make it grow, but not memory that is used again, nor what is freed"
#define NOT_HOOKED \
	"takibi's hooks were not loaded, as in a program that is static or setuid, or that is " \
	"started without LD_PRELOAD"

struct process {
	uint64_t since_ns; /* of its exec or its fork; 0 if it was running already */
	uint64_t loader_mem_addr, loader_size;
	bool has_hooks_mapped;
	bool has_warned;
	uint64_t fault_bytes;
};

struct alloc {
	struct tk_source base;
	struct tk_source_setup setup;
	struct tk_rings rings;
	struct tk_go_heaps go_heaps;
	struct tk_jvms jvms;
	struct tk_map processes;
	struct tk_events warnings;
	bool is_running;
	uint64_t collected_ns;
	uint64_t next_heartbeat_ns;
};

static struct alloc *from_base(struct tk_source *source)
{
	return (struct alloc *)source;
}

/* An odd period falls in step with fewer loops. */
struct tk_sampling tk_alloc_sampling_of_faults(const struct tk_alloc_options *options)
{
	struct tk_sampling sampling = {
		.period = (TK_MAX(options->interval / PAGE_BYTES, FEWEST_FAULTS_A_SAMPLE) - 1) | 1,
		.alloc = options,
	};

	tk_counter_find(&sampling.counter, "page-faults", NULL);
	return sampling;
}

bool tk_alloc_can_follow(const struct tk_alloc_options *options, const struct tk_vms *vms,
                         struct tk_error *err)
{
	if (options->listener && !options->command_is_static)
		return true;
	for (size_t i = 0; i < vms->by_pid.cap; i++) {
		pid_t pid = (pid_t)vms->by_pid.slots[i].key;

		if (vms->by_pid.slots[i].value && (tk_vms_find_runtime(vms, pid, &tk_runtime_go) ||
		                                   tk_vms_find_runtime(vms, pid, &tk_runtime_hotspot)))
			return true;
	}
	tk_error_set(err, 0, "it cannot sample page faults, which are all that shows the memory of %s",
	             options->listener ? "a static program" : "a running process");
	tk_error_advise(
		err,
		options->listener
			? "Link it dynamically, or see 'takibi doctor' for another sampler."
			: "Launch it with takibi, which needs no rights: takibi record -e alloc -- COMMAND");
	return false;
}

static struct tk_source *open_alloc(const struct tk_source_setup *setup, struct tk_error *err)
{
	struct alloc *alloc = calloc(1, sizeof(*alloc));
	uint64_t interval = setup->alloc->interval;

	if (!alloc) {
		tk_fail_memory(err);
		return NULL;
	}
	alloc->base.metric =
		(struct tk_source_metric){ TK_METRIC_ALLOC, TK_UNIT_BYTES, TK_METRIC_BYTES_ALLOCATED,
		                           !interval, .period = interval ?: 1 };
	alloc->base.poll_period_ns = setup->proc_events ? PROC_INTERVAL_NS : 0;
	alloc->base.holds_target_up = true; /* so that it leaves the choice to the others */
	alloc->setup = *setup;
	alloc->rings.setup = alloc->go_heaps.setup = alloc->jvms.setup = &alloc->setup;
	alloc->rings.since_ns = UINT64_MAX;
	return &alloc->base;
}

static void close_alloc(struct tk_source *source)
{
	struct alloc *alloc = from_base(source);

	tk_jvms_clear(&alloc->jvms);
	tk_rings_clear(&alloc->rings);
	tk_go_heaps_clear(&alloc->go_heaps);
	for (size_t i = 0; i < alloc->processes.cap; i++)
		free(tk_map_pointer(alloc->processes.slots[i].value));
	tk_map_clear(&alloc->processes);
	tk_events_clear(&alloc->warnings);
	free(alloc);
}

/* An exec shows in /proc only against the program before it. */
static bool follow(struct tk_source *source, pid_t pid, __attribute__((unused)) pid_t tid,
                   struct tk_error *err)
{
	struct tk_proc_events *proc_events = from_base(source)->setup.proc_events;

	return !proc_events || tk_proc_events_get(proc_events, pid) || tk_fail_memory(err);
}

static void take_rings(struct alloc *alloc, struct tk_events *events)
{
	struct tk_listener *listener = alloc->setup.alloc->listener;
	struct tk_alloc_ring *ring;
	pid_t pid;

	while (listener && listener->fd >= 0 && (ring = tk_listener_take(listener, &pid)))
		tk_rings_add(&alloc->rings, ring, pid, events);
}

static void set_running(struct tk_source *source, bool running)
{
	struct alloc *alloc = from_base(source);

	alloc->is_running = running;
	if (running) {
		alloc->rings.since_ns = alloc->go_heaps.since_ns = tk_now_ns();
		return;
	}
	take_rings(alloc, &alloc->warnings);
	tk_rings_stop(&alloc->rings);
	if (alloc->setup.alloc->listener)
		tk_listener_close(alloc->setup.alloc->listener);
}

static struct tk_wakeup before_sleep(struct tk_source *source)
{
	const struct alloc *alloc = from_base(source);
	const struct tk_listener *listener = alloc->setup.alloc->listener;
	uint64_t deadline_ns = UINT64_MAX;

	if (alloc->rings.list.len || alloc->jvms.list.len || (listener && listener->callers.len))
		deadline_ns =
			alloc->collected_ns + (alloc->rings.was_busy ? BUSY_INTERVAL_NS : IDLE_INTERVAL_NS);
	if (alloc->go_heaps.by_pid.len && alloc->is_running)
		deadline_ns = TK_MIN(deadline_ns, alloc->go_heaps.next_poll_ns);
	return (struct tk_wakeup){ listener && !listener->callers.len ? listener->fd : -1,
		                       deadline_ns };
}

static struct process *process_of(struct alloc *alloc, pid_t pid)
{
	struct process *process = tk_map_get_pointer(&alloc->processes, (uint64_t)pid);

	if (!process && (process = calloc(1, sizeof(*process))) &&
	    !tk_map_put_pointer(&alloc->processes, (uint64_t)pid, process))
		free(tk_move(process));
	return process;
}

/* Pages of files and of the ring are faulted in too, so the kernel's count of anonymous ones has
 * the last word, while the process is there to ask about. */
static bool has_unexplained_pages(const struct tk_hooked *hooked, struct process *process)
{
	const struct tk_ring_reader *reader = &hooked->reader;
	tk_auto(tk_buffer_clear) struct tk_buffer status = { 0 };
	uint64_t explained = UNEXPLAINED_BYTES + 2 * reader->bytes;

	if (process->fault_bytes <= explained || reader->ring->head - reader->tail > TK_MIB)
		return false;
	if (process->has_warned || !tk_proc_read(reader->pid, "status", &status))
		return true;
	uint64_t kib = strtoull(tk_proc_field(tk_buffer_string(&status), "RssAnon"), NULL, 10);
	process->fault_bytes = kib * TK_KIB ?: process->fault_bytes;
	return process->fault_bytes > explained;
}

/* Why page faults must stand in for the process's allocations, or NULL. */
static const char *why_unfollowed(const struct alloc *alloc, pid_t pid, struct process *process,
                                  uint64_t time_ns, uint64_t pc)
{
	const struct tk_hooked *hooked = tk_rings_find(&alloc->rings, pid, UINT64_MAX);
	const struct tk_vms *vms = alloc->setup.vms;
	bool is_go = tk_vms_find_runtime(vms, pid, &tk_runtime_go);

	if (is_go || (tk_vms_find_runtime(vms, pid, &tk_runtime_hotspot) && !hooked))
		return (is_go ? tk_go_heaps_lack(&alloc->go_heaps, pid)
		              : tk_jvms_have_failed(&alloc->jvms, pid))
		           ? "its runtime tells nothing, " ONLY_PAGES
		           : NULL;
	if (hooked && hooked->notes & TK_RING_HAS_OWN_ALLOCATOR)
		return "it has an allocator of its own linked in, " ONLY_PAGES
			   "\nLink that allocator as a shared library, or leave it out.";
	/* A child takes faults on the pages of its parent, and a JVM on a heap from before. */
	if (hooked)
		return !hooked->is_forked && !(hooked->notes & TK_RING_IS_OF_JVM) &&
		               has_unexplained_pages(hooked, process)
		           ? "it gets much of its memory from neither malloc nor mmap, as an unknown "
		             "allocator would. For that part 'alloc' has the pages that it touched for "
		             "the first time, and 'live' has nothing\nIf it can use malloc, have it do so."
		           : NULL;
	if (!alloc->setup.alloc->listener)
		return "it was not launched by takibi, " ONLY_PAGES
			   "\nFor every allocation and for 'live', launch it: takibi record -e alloc -- "
			   "COMMAND";
	return time_ns - process->since_ns < LOADING_NS &&
	               (process->has_hooks_mapped ||
	                pc - process->loader_mem_addr < process->loader_size)
	           ? NULL
	           : NOT_HOOKED ", " ONLY_PAGES "\nLink it dynamically, and run it as its own user.";
}

static bool take_fault(struct alloc *alloc, struct tk_event *event)
{
	struct process *process = process_of(alloc, event->pid);
	struct tk_sample_event *sample = &event->sample;

	if (!process || !sample->snapshot.stack.count)
		return false;
	process->fault_bytes += sample->weight * PAGE_BYTES;
	const char *why =
		why_unfollowed(alloc, event->pid, process, event->time_ns, sample->snapshot.regs.pc);
	if (!why)
		return false;
	if (!process->has_warned)
		tk_warn_about(event->pid, why, &alloc->warnings);
	process->has_warned = true;
	sample->allocation = (struct tk_allocation){ sample->weight, .flags = TK_BLOCK_IS_PAGES };
	sample->weight *= PAGE_BYTES;
	sample->snapshot.kernel.len = 0;
	return true;
}

static void note_mapping(struct process *process, const struct tk_region *region)
{
	const char *name = tk_basename(region->path);

	process->has_hooks_mapped |= tk_starts_with(name, TK_PRELOAD_NAME "-");
	if (tk_starts_with(name, "ld-") || tk_ends_with(region->path, "musl/libc.so")) {
		process->loader_mem_addr = region->start_mem_addr;
		process->loader_size = region->end_mem_addr - region->start_mem_addr;
	}
}

static void follow_life(struct alloc *alloc, const struct tk_event *event)
{
	struct process *process = event->pid == event->tid || event->type == TK_EVENT_MAP
	                              ? process_of(alloc, event->pid)
	                              : NULL;

	if (!process)
		return;
	if (event->type == TK_EVENT_MAP) {
		note_mapping(process, &event->map.region);
	} else if (event->type == TK_EVENT_EXIT) {
		tk_map_remove(&alloc->processes, (uint64_t)event->pid);
		free(process);
	} else {
		const struct process *parent =
			event->type == TK_EVENT_FORK
				? tk_map_get_pointer(&alloc->processes, (uint64_t)event->parent.pid)
				: NULL;

		*process = (struct process){ event->time_ns,
			                         .has_hooks_mapped = parent && parent->has_hooks_mapped };
	}
}

static bool observe(struct tk_source *source, struct tk_event *event)
{
	struct alloc *alloc = from_base(source);

	if (event->type == TK_EVENT_SAMPLE)
		return event->sample.metric != source->metric_id || event->sample.allocation.objects ||
		       take_fault(alloc, event);
	tk_rings_observe(&alloc->rings, event);
	if (event->type == TK_EVENT_MAP || event->type == TK_EVENT_EXEC ||
	    event->type == TK_EVENT_FORK || event->type == TK_EVENT_EXIT)
		follow_life(alloc, event);
	return true;
}

/* Only where side events come from /proc, and so there are no page faults either. */
static void after_poll(struct tk_source *source, struct tk_events *events)
{
	struct alloc *alloc = from_base(source);
	const struct tk_thread_poll *polling = alloc->setup.polling;

	for (size_t i = 0; alloc->setup.proc_events && i < polling->checked.len; i++) {
		struct tk_followed *thread = polling->checked.at[i];
		struct process *process = tk_map_get_pointer(&alloc->processes, (uint64_t)thread->pid);

		if (thread->is_gone && thread->tid == thread->pid)
			tk_proc_events_forget(alloc->setup.proc_events, thread->pid);
		if (thread->is_gone || (*thread->reported_name && !thread->gained.run_ns))
			continue;
		tk_proc_events_refresh(alloc->setup.proc_events, thread, events);
		if (!process || process->has_warned ||
		    thread->stat.minor_faults * PAGE_BYTES < UNEXPLAINED_BYTES ||
		    !why_unfollowed(alloc, thread->pid, process, polling->polled_ns, 0))
			continue;
		process->has_warned = true;
		tk_warn_about(thread->pid,
		              "its memory is missing: takibi has no hooks on its allocator, and may not "
		              "sample its page faults\n'takibi doctor' says how to get a sampler that can.",
		              events);
	}
}

static void collect(struct tk_source *source, struct tk_events *events)
{
	struct alloc *alloc = from_base(source);
	uint64_t now_ns = alloc->collected_ns = tk_now_ns();

	tk_events_move_until(events, &alloc->warnings, UINT64_MAX);
	take_rings(alloc, events);
	if (alloc->is_running)
		tk_jvms_review(&alloc->jvms, &alloc->rings, events);
	if (alloc->is_running && now_ns >= alloc->go_heaps.next_poll_ns)
		tk_go_heaps_poll(&alloc->go_heaps, events);
	tk_rings_collect(&alloc->rings, events);
	source->losses.samples = alloc->rings.lost_samples;
	source->unread_ns = alloc->rings.unread_ns;
	if (now_ns < alloc->next_heartbeat_ns || !alloc->is_running)
		return;
	alloc->next_heartbeat_ns = now_ns + HEARTBEAT_NS;
	tk_events_add(events,
	              tk_event_new_heap(0, now_ns, (struct tk_heap_change){ TK_HEAP_TIME_PASSED }));
}

static void cut(struct tk_source *source, __attribute__((unused)) uint64_t tick,
                struct tk_events *events)
{
	tk_go_heaps_poll(&from_base(source)->go_heaps, events);
}

const struct tk_source_ops tk_source_alloc = {
	.open = open_alloc,
	.close = close_alloc,
	.follow = follow,
	.set_running = set_running,
	.before_sleep = before_sleep,
	.after_poll = after_poll,
	.collect = collect,
	.observe = observe,
	.cut = cut,
};
