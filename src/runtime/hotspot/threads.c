#include "runtime/hotspot/threads.h"

#include "base/clock.h"
#include "process/procfs.h"

#define MOST_THREADS 100000
#define REREAD_NS (25 * TK_MS)
#define LONGEST_REST_NS TK_SECOND

struct thread {
	struct tk_age age;
	pid_t inner_tid;
	uint64_t mem_addr;
	uint64_t first_ns;
	uint64_t next_ns; /* when to read its name again */
	struct tk_buffer name;
};

static void free_thread(void *thread)
{
	tk_buffer_clear(&((struct thread *)thread)->name);
	free(thread);
}

void tk_hotspot_threads_clear(struct tk_hotspot_threads *threads)
{
	tk_aging_sweep_map(TK_AGING_END, &threads->by_tid, free_thread);
	tk_map_clear(&threads->listed);
}

pid_t tk_hotspot_inner_tid(const struct tk_hotspot_vm *vm, uint64_t mem_addr)
{
	return mem_addr ? (pid_t)tk_jvm_get(vm, tk_jvm_get(vm, mem_addr, TK_JVM_THREAD_OS),
	                                    TK_JVM_OS_THREAD_ID)
	                : 0;
}

/* They are in an array, or before JDK 13 in a chain. */
static void list_threads(struct tk_hotspot_threads *threads, const struct tk_hotspot_vm *vm)
{
	uint64_t list = tk_jvm_static(vm, TK_JVM_THREADS);
	uint64_t len = tk_jvm_get(vm, list, TK_JVM_THREADS_LEN);
	uint64_t data = tk_jvm_get(vm, list, TK_JVM_THREADS_DATA);
	uint64_t thread = tk_jvm_static(vm, TK_JVM_FIRST_THREAD);

	threads->listed_ns = tk_now_ns();
	tk_map_clear(&threads->listed);
	for (uint64_t i = 0; i < MOST_THREADS && (list ? i < len : thread != 0); i++) {
		if (list)
			thread = tk_remote_word(&vm->remote, data + i * sizeof(uint64_t));
		if (thread)
			tk_map_put(&threads->listed, (uint64_t)tk_hotspot_inner_tid(vm, thread), thread);
		thread = tk_jvm_get(vm, thread, TK_JVM_THREAD_NEXT);
	}
}

static bool is_at(const struct tk_hotspot_vm *vm, struct thread *thread, uint64_t mem_addr)
{
	thread->mem_addr = mem_addr;
	return tk_hotspot_inner_tid(vm, mem_addr) == thread->inner_tid;
}

static bool find(struct tk_hotspot_threads *threads, const struct tk_hotspot_vm *vm,
                 struct thread *thread)
{
	uint64_t key = (uint64_t)thread->inner_tid;

	if (is_at(vm, thread, thread->mem_addr) || is_at(vm, thread, tk_map_get(&threads->listed, key)))
		return true;
	if (threads->listed_ns < vm->time_ns)
		list_threads(threads, vm);
	return is_at(vm, thread, tk_map_get(&threads->listed, key));
}

static struct thread *thread_of(struct tk_hotspot_threads *threads, const struct tk_hotspot_vm *vm,
                                pid_t tid)
{
	struct thread *thread = tk_map_get_pointer(&threads->by_tid, (uint64_t)tid);

	if (thread) {
		tk_age_touch(&thread->age, &threads->aging);
		return thread;
	}
	if (tk_aging_begin_sweep(&threads->aging, vm->time_ns, threads->by_tid.len)) {
		tk_aging_sweep_map(&threads->aging, &threads->by_tid, free_thread);
		tk_aging_end_sweep(&threads->aging, threads->by_tid.len);
	}
	if (!(thread = calloc(1, sizeof(*thread))))
		return NULL;
	*thread = (struct thread){ tk_age_new(&threads->aging), tk_proc_inner_id(tid),
		                       .first_ns = vm->time_ns };
	if (!tk_map_put_pointer(&threads->by_tid, (uint64_t)tid, thread))
		free(tk_move(thread));
	return thread;
}

/* A thread of the collector's is never found, but any other can attach itself. */
static void rest(struct thread *thread, const struct tk_hotspot_vm *vm)
{
	thread->next_ns = vm->time_ns + TK_MIN((vm->time_ns - thread->first_ns) / 4, LONGEST_REST_NS);
}

uint64_t tk_hotspot_find_thread(struct tk_hotspot_threads *threads, const struct tk_hotspot_vm *vm,
                                pid_t tid)
{
	struct thread *thread = thread_of(threads, vm, tid);

	if (!thread || !thread->inner_tid || vm->time_ns < thread->next_ns)
		return 0;
	if (find(threads, vm, thread))
		return thread->mem_addr;
	rest(thread, vm);
	return 0;
}

const struct tk_map *tk_hotspot_list_threads(struct tk_hotspot_threads *threads,
                                             const struct tk_hotspot_vm *vm)
{
	if (vm->time_ns > threads->listed_ns + LONGEST_REST_NS)
		list_threads(threads, vm);
	return &threads->listed;
}

const char *tk_hotspot_thread_name(struct tk_hotspot_threads *threads,
                                   const struct tk_hotspot_vm *vm, pid_t tid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	struct thread *thread = thread_of(threads, vm, tid);

	if (!thread || !thread->inner_tid)
		return "";
	if (vm->time_ns < thread->next_ns)
		return tk_buffer_string(&thread->name);
	if (find(threads, vm, thread) &&
	    tk_hotspot_add_thread_name(&threads->objects, vm, thread->mem_addr, &name)) {
		thread->name.len = 0;
		tk_buffer_add(&thread->name, name.data, name.len);
		thread->next_ns = vm->time_ns + REREAD_NS;
	} else {
		rest(thread, vm);
	}
	return tk_buffer_string(&thread->name);
}
