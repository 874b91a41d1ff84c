#include "source/proc_events.h"

#include "base/clock.h"

/* For code that was swapped for some of the same size, with no page fault that we have seen. */
#define LONGEST_TRUST_NS (250 * TK_MS)
#define LONGEST_FRUGAL_TRUST_NS TK_SECOND
/* After a fault, a frugal one spends up to one part in this many of a CPU on reading.
 */
#define FRUGAL_PARTS 200

void tk_proc_events_clear(struct tk_proc_events *proc_events)
{
	for (size_t i = 0; i < proc_events->processes.cap; i++)
		free(tk_map_pointer(proc_events->processes.slots[i].value));
	tk_map_clear(&proc_events->processes);
	tk_buffer_clear(&proc_events->maps);
}

struct tk_proc_process *tk_proc_events_get(struct tk_proc_events *proc_events, pid_t pid)
{
	struct tk_proc_process *process = tk_map_get_pointer(&proc_events->processes, (uint64_t)pid);
	struct tk_stat stat;

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || !tk_map_put_pointer(&proc_events->processes, (uint64_t)pid, process)) {
		free(process);
		return NULL;
	}
	if (tk_read_process_stat(pid, &stat) && stat.state != 'Z')
		process->program = stat.program;
	return process;
}

void tk_proc_events_forget(struct tk_proc_events *proc_events, pid_t pid)
{
	free(tk_map_get_pointer(&proc_events->processes, (uint64_t)pid));
	tk_map_remove(&proc_events->processes, (uint64_t)pid);
}

static uint64_t read_mapped_pages(pid_t pid, pid_t tid)
{
	tk_auto_close int fd = tk_thread_open(pid, tid, "statm");
	char text[128];

	return tk_reread(fd, text, sizeof(text)) ? strtoull(text, NULL, 10) : 0;
}

static bool has_sealed_bytes(struct tk_proc_events *proc_events, pid_t tid, uint64_t bytes)
{
	if (!tk_proc_read(tid, "status", &proc_events->maps))
		return true;
	const char *status = tk_buffer_string(&proc_events->maps);
	return bytes == TK_KIB * (strtoull(tk_proc_field(status, "VmExe"), NULL, 10) +
	                          strtoull(tk_proc_field(status, "VmLib"), NULL, 10));
}

/* The vsyscall page is listed, but lies in the kernel's half and is not counted. */
static void count_if_sealed(struct tk_proc_process *process, const struct tk_region *region)
{
	if (region->is_writable || region->is_inferred || region->start_mem_addr > INT64_MAX)
		return;
	process->sealed_bytes += region->end_mem_addr - region->start_mem_addr;
	process->seals_its_own_code |= !region->inode && strcmp(region->path, "[vdso]") != 0;
}

/* Linked statically, it shows only by AddressSanitizer's shadow, or by its own allocator's range.
 */
bool tk_has_leak_checker(const char *maps)
{
	static const char *const signs[] = {
		"/libasan.so", "/liblsan.so", "7fff8000-8fff7000 ", "\n600000000000-", "\n500000000000-",
	};

	for (size_t i = 0; i < TK_COUNT(signs); i++) {
		if (strstr(maps, signs[i]))
			return true;
	}
	return false;
}

static uint64_t hash_region(uint64_t hash, const struct tk_region *region)
{
	uint64_t words[] = { hash, region->start_mem_addr, region->end_mem_addr, region->file_off,
		                 region->inode };

	return tk_hash_bytes(words, sizeof(words));
}

static void read_mappings(struct tk_proc_events *proc_events, struct tk_proc_process *process,
                          pid_t pid, pid_t tid, struct tk_events *events)
{
	tk_auto(tk_vec_clear) tk_regions regions = { 0 };
	uint64_t began_cpu_ns = tk_thread_cpu_ns();
	uint64_t hash = 0;
	bool was_rewritten = false;

	if (!tk_proc_read(tid, "maps", &proc_events->maps) || !*tk_buffer_string(&proc_events->maps))
		return;
	process->read_ns = tk_now_ns();
	process->checks_for_leaks = tk_has_leak_checker(tk_buffer_string(&proc_events->maps));
	process->sealed_bytes = 0;
	tk_regions_parse((char *)proc_events->maps.data, &regions);
	for (size_t i = 0; i < regions.len; i++) {
		const struct tk_region *region = &regions.at[i];

		hash = hash_region(hash, region);
		count_if_sealed(process, region);
		/* A file that is overwritten in place, and loaded again, has the same line as before. */
		was_rewritten = was_rewritten || tk_modules_rewritten_since(proc_events->modules, pid,
		                                                            region, process->changed_ns);
	}
	/* The file may be half written, so it is looked at again. */
	process->has_faulted = was_rewritten;
	process->read_cost_ns = tk_thread_cpu_ns() - began_cpu_ns;
	if (hash == process->code_hash && !was_rewritten)
		return;
	process->code_hash = hash;
	process->changed_ns = process->read_ns;
	tk_events_add(events, tk_event_new(TK_EVENT_FOUND, pid, tid, process->read_ns, 0));
	for (size_t i = 0; i < regions.len; i++)
		tk_events_add(events, tk_event_new_map(pid, tid, process->read_ns, &regions.at[i]));
}

/* The first thread may go to sleep for good before we see it run, so any thread can tell. Another's
 * word counts only if it still stands: it may be from the old program, or on its way out. */
static bool has_execed(const struct tk_proc_process *process, const struct tk_followed *thread)
{
	struct tk_stat now;

	if (!process->program || !thread->stat.program || process->program == thread->stat.program)
		return false;
	if (thread->tid == thread->pid)
		return true;
	tk_auto_close int fd = tk_thread_open(thread->pid, thread->tid, "stat");
	return tk_read_stat(fd, &now) && now.stack_top_mem_addr && now.program == thread->stat.program;
}

/* Code from a file cannot run without a page fault. */
static bool may_have_new_code(struct tk_proc_events *proc_events, struct tk_proc_process *process,
                              const struct tk_followed *thread, bool has_faulted)
{
	uint64_t now_ns = tk_now_ns();

	if (!proc_events->is_frugal) {
		uint64_t before = process->mapped_pages;

		process->mapped_pages = read_mapped_pages(thread->pid, thread->tid);
		if (has_faulted || process->mapped_pages != before)
			return true;
	}
	process->has_faulted |= has_faulted;
	if (process->has_faulted && now_ns - process->read_ns > FRUGAL_PARTS * process->read_cost_ns)
		return true;
	if (now_ns - process->read_ns >
	    (proc_events->is_frugal ? LONGEST_FRUGAL_TRUST_NS : LONGEST_TRUST_NS))
		return true;
	if (!(has_faulted || process->seals_its_own_code) || process->measured_ns >= thread->checked_ns)
		return false;
	process->measured_ns = now_ns;
	return !has_sealed_bytes(proc_events, thread->tid, process->sealed_bytes);
}

struct tk_proc_process *tk_proc_events_refresh(struct tk_proc_events *proc_events,
                                               struct tk_followed *thread, struct tk_events *events)
{
	struct tk_proc_process *process = tk_proc_events_get(proc_events, thread->pid);
	const struct tk_stat *stat = &thread->stat;
	uint64_t now_ns = tk_now_ns();

	if (!process)
		return NULL;
	if (has_execed(process, thread)) {
		char name[TK_THREAD_NAME_SIZE];

		*process = (struct tk_proc_process){ .program = stat->program };
		tk_proc_thread_name(thread->pid, name);
		tk_events_add(events,
		              tk_event_new_named(TK_EVENT_EXEC, thread->pid, thread->pid, now_ns, name));
	}
	if (strcmp(thread->reported_name, stat->name) != 0)
		tk_events_add(events, tk_event_new_named(TK_EVENT_NAME, thread->pid, thread->tid, now_ns,
		                                         stat->name));
	memcpy(thread->reported_name, stat->name, sizeof(thread->reported_name));

	uint64_t faults = stat->minor_faults + stat->major_faults;
	/* A reading since the thread was checked serves it too: there may be thousands like it. */
	if (process->read_ns < thread->checked_ns &&
	    may_have_new_code(proc_events, process, thread, faults != thread->reported_faults))
		read_mappings(proc_events, process, thread->pid, thread->tid, events);
	thread->reported_faults = faults;
	return process;
}

void tk_proc_events_confirm(struct tk_proc_events *proc_events, pid_t pid, pid_t tid,
                            struct tk_events *events)
{
	struct tk_proc_process *process = tk_proc_events_get(proc_events, pid);
	uint64_t mapped_pages = read_mapped_pages(pid, tid);

	/* One that has just loaded code may be swapping it for more of the same size. */
	if (!process || (mapped_pages == process->mapped_pages &&
	                 tk_now_ns() - process->changed_ns > LONGEST_TRUST_NS))
		return;
	process->mapped_pages = mapped_pages;
	read_mappings(proc_events, process, pid, tid, events);
}
