/* Runs in the kernel at each tick of each CPU. It drops the tick unless a followed process is
 * running, and otherwise copies registers, stack and a runtime's frames into the ring. */
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "event/bpf_abi.h"
#include "event/stack_top.h"
#include "event/thinning.h"

#define KERNEL_STRUCT __attribute__((preserve_access_index))

#define MAX_PID_LEVELS 32
#define LOWEST_STACK (64 << 10)

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10

static __always_inline __u64 read_user_word(__u64 mem_addr)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)mem_addr); /* which zeroes it on failure */
	return word;
}

#include "source/arch/arch.bpf.h"

struct ns_common {
	unsigned int inum;
} KERNEL_STRUCT;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_STRUCT;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_STRUCT;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} KERNEL_STRUCT;

struct mm_struct {
	unsigned long start_stack;
} KERNEL_STRUCT;

struct task_struct {
	unsigned int flags;
	unsigned int __state;
	int on_cpu;
	unsigned int in_execve : 1;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct thread_struct thread;
} KERNEL_STRUCT;

const char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct tk_bpf_shared));
} shared SEC(".maps");

#include "source/bpf/ring.bpf.h"

#include "runtime/python/recipe.bpf.h"
#include "runtime/ruby/recipe.bpf.h"

static __always_inline struct tk_bpf_shared *get_shared(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&shared, &key);
}

/* The task's id as takibi sees it, or 0. A global function is verified once, not at each call. */
__noinline __u32 visible_id(__u64 task_address, __u64 namespace)
{
	struct pid *pid = BPF_CORE_READ((struct task_struct *)task_address, thread_pid);
	unsigned int levels = BPF_CORE_READ(pid, level);
	void *number = __builtin_preserve_access_index(&pid->numbers[0]);

	for (unsigned int level = 0; level <= levels && level <= MAX_PID_LEVELS; level++) {
		if (BPF_CORE_READ((struct upid *)number, ns, ns.inum) == namespace)
			return BPF_CORE_READ((struct upid *)number, nr);
		number += bpf_core_type_size(struct upid);
	}
	return 0;
}

static __always_inline __u64 *word_of(struct tk_bpf_shared *state, __u32 pid)
{
	return &state->followed[pid % TK_BPF_PID_LIMIT / 64];
}

static __always_inline __u64 bit_of(__u32 pid)
{
	return 1ULL << pid % 64;
}

/* The id of the task's process if that is followed, or 0. */
static __always_inline __u32 followed_pid_of(struct tk_bpf_shared *state, struct task_struct *task)
{
	__u32 pid = visible_id((__u64)BPF_CORE_READ(task, group_leader), state->pid_namespace);

	return *word_of(state, pid) & bit_of(pid) ? pid : 0;
}

static __always_inline __u32 followed_pid(struct tk_bpf_shared *state)
{
	return followed_pid_of(state, bpf_get_current_task_btf());
}

/* Each new task takes on its parent's bit, which also wipes out that of an id's last owner. */
SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct tk_bpf_shared *state = get_shared();

	if (!state)
		return 0;
	struct task_struct *task = (void *)context->args[1];
	__u32 child = visible_id((__u64)task, state->pid_namespace);
	__u32 parent = child ? followed_pid(state) : 0;

	if (parent)
		__sync_fetch_and_or(word_of(state, child), bit_of(child));
	else
		__sync_fetch_and_and(word_of(state, child), ~bit_of(child));
	if (parent && BPF_CORE_READ(task, group_leader) == task)
		inherit_recipe(parent, child);
	return 0;
}

#include "source/bpf/stacks.bpf.h"

static __always_inline __u32 frames_in(long size)
{
	return size > 0 ? (__u32)size / sizeof(__u64) : 0;
}

static __always_inline bool has_user_stack(struct task_struct *task)
{
	return task->mm && !(task->flags & (PF_EXITING | PF_IO_WORKER)) &&
	       !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* Fills the thread, which stays zeroed without a recipe. Returns the count of the chunks of frames
 * that it has put in the ring, or -1 if that is full. */
static __always_inline int copy_managed_frames(const struct tk_recipe *recipe,
                                               struct tk_bpf_sample *sample, __u64 thread_pointer,
                                               struct tk_vm_thread *thread)
{
	__u32 pid = sample->header.pid;

	if (!recipe || recipe->runtime == TK_RECIPE_OF_OCAML)
		return 0;
	if (recipe->runtime == TK_RECIPE_OF_RUBY)
		return copy_ruby_frames(pid, thread_pointer, thread, &sample->frames_len);
	int chunks = copy_python_frames(pid, thread_pointer, thread);
	sample->frames_len = thread->frame_count * sizeof(struct tk_python_frame);
	return chunks;
}

/* False if the ring filled up on the way. */
static __always_inline bool add_user_part(void *context, struct tk_bpf_sample *sample)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!sample->header.pid || !has_user_stack(task) ||
	    bpf_probe_read_kernel(sample->regs, REGS_SIZE, (void *)bpf_task_pt_regs(task)))
		return true;
	sample->header.call_number = CALL_NUMBER_IN(sample->regs);
	/* The register often holds a small number, and following that costs a page fault. */
	if (sample->regs[FP_INDEX] >= LOWEST_STACK && sample->regs[FP_INDEX] % sizeof(__u64) == 0)
		sample->fp_chain_len = frames_in(
			bpf_get_stack(context, sample->fp_chain, sizeof(sample->fp_chain), BPF_F_USER_STACK));
	struct tk_vm_thread thread = { 0 };
	const struct tk_recipe *recipe = find_recipe(sample->header.pid);
	__u64 thread_pointer = THREAD_POINTER(task) ?: recipe ? recipe->first_thread_pointer : 0;
	int chunks = copy_managed_frames(recipe, sample, thread_pointer, &thread);
	if (chunks < 0)
		return false;
	int result = copy_user_stack(task, sample, recipe, &thread);
	sample->vm_thread = thread;
	sample->page_count = chunks + PAGE_COUNT(result);
	sample->flags = TK_BPF_HAS_USER_STACK | (result & WAS_CUT ? TK_BPF_STACK_IS_CUT : 0);
	return !(result & WAS_LOST);
}

/* Reserved first and submitted last, it holds the reader back until all its pages are in. NULL if
 * the ring is full. */
static __always_inline struct tk_bpf_sample *begin_sample(void *context,
                                                          struct tk_bpf_shared *state,
                                                          enum tk_bpf_cause cause, __u32 pid,
                                                          __u32 ticks)
{
	struct cpu_state *cpu = get_cpu();
	struct tk_bpf_sample *sample = cpu && cpu->depth < TK_BPF_WRITERS_A_CPU
	                                   ? bpf_ringbuf_reserve(get_ring(), sizeof(*sample), 0)
	                                   : NULL;

	if (!sample) {
		__sync_fetch_and_add(&state->lost_samples, cause != TK_BPF_WAKING ? ticks : 0);
		return NULL;
	}
	cpu->depth++;
	sample->ticks = ticks;
	sample->header = (struct tk_bpf_header){ TK_BPF_SAMPLE, current_writer(), cause, pid };
	sample->tid = pid ? visible_id(bpf_get_current_task(), state->pid_namespace) : 0;
	sample->time_ns = bpf_ktime_get_ns();
	sample->period = sample->goroutine_mem_addr = sample->held_locks[0] = sample->held_locks[1] = 0;
	sample->goroutine_sp = 0;
	sample->flags = sample->page_count = sample->fp_chain_len = 0;
	sample->vm_thread.vm_mem_addr = 0;
	sample->kernel_len =
		frames_in(bpf_get_stack(context, sample->kernel, sizeof(sample->kernel), 0));
	return sample;
}

static __always_inline void end_sample(struct tk_bpf_shared *state, struct tk_bpf_sample *sample,
                                       bool is_whole)
{
	struct cpu_state *cpu = get_cpu();

	if (is_whole) {
		bpf_ringbuf_submit(sample, is_ring_filling() ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	} else {
		__sync_fetch_and_add(&state->lost_samples, sample->ticks);
		bpf_ringbuf_discard(sample, BPF_RB_FORCE_WAKEUP);
	}
	if (cpu)
		cpu->depth--;
}

/* The lock's address if the current thread holds it, or 0. */
__noinline __u64 check_watch(__u32 tid, __u32 index)
{
	struct tk_bpf_shared *state = get_shared();
	struct tk_watch *watch =
		state ? &state->watches.at[tid % TK_WATCH_SLOTS][index % TK_WATCHES_A_THREAD] : NULL;

	if (!watch || watch->tid != tid)
		return 0;
	__u64 word = read_user_word(watch->word_mem_addr);
	return (watch->is_narrow ? (__u32)word : word) == watch->value ? watch->lock_mem_addr : 0;
}

/* Copies may take one part in this many of the target's time. */
#define TIME_TO_COPYING 4

/* How many ticks this one is to count for; 0 to skip it. */
__noinline __u32 thin(__u64 period_ns)
{
	struct tk_bpf_shared *state = get_shared();
	struct cpu_state *cpu = get_cpu();
	void *current = get_ring();

	if (!state || !cpu || !state->may_thin)
		return 1;
	/* One slow copy says only that something held this CPU up. */
	__u64 copy_ns = cpu->copy_ns[0] < cpu->copy_ns[1] ? cpu->copy_ns[0] : cpu->copy_ns[1];
	__u64 for_time = 1 + copy_ns * TIME_TO_COPYING / period_ns;
	__u64 size = tk_group_size_for(bpf_ringbuf_query(current, BPF_RB_AVAIL_DATA),
	                               bpf_ringbuf_query(current, BPF_RB_RING_SIZE));

	if (size < for_time)
		size = for_time < TK_LARGEST_GROUP ? for_time : TK_LARGEST_GROUP;
	__u32 ticks = tk_thin(&cpu->thinning, size, bpf_get_prandom_u32());
	if (!ticks)
		__sync_fetch_and_add(&state->skipped_ticks, 1);
	return ticks;
}

/* Returns the ticks that were due during the copy, which the kernel's timer passes over. */
__noinline __u64 note_copy(__u64 copy_ns, __u64 period_ns)
{
	struct tk_bpf_shared *state = get_shared();
	struct cpu_state *cpu = get_cpu();

	if (!state || !cpu || !state->may_thin)
		return 0;
	cpu->copy_ns[1] = cpu->copy_ns[0];
	cpu->copy_ns[0] = copy_ns;
	return copy_ns / period_ns;
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context)
{
	struct tk_bpf_shared *state = get_shared();
	__u32 pid = state ? followed_pid(state) : 0;
	__u32 ticks = pid ? thin(context->sample_period) : 0;
	struct tk_bpf_sample *sample =
		ticks ? begin_sample(context, state, TK_BPF_TICK, pid, ticks) : NULL;

	if (!sample)
		return 0;
	sample->period = context->sample_period;
	for (__u32 i = 0; i < TK_WATCHES_A_THREAD; i++)
		sample->held_locks[i] = check_watch(sample->tid, i);
	bool is_whole = add_user_part(context, sample);
	sample->ticks += note_copy(bpf_ktime_get_ns() - sample->time_ns, sample->period);
	end_sample(state, sample, is_whole);
	return 0;
}

/* No allocation this large succeeds. */
#define IMPOSSIBLE_BYTES (1ULL << 40)

/* At the entry of malloc or one of its like. The sample's period is the size. */
SEC("uprobe")
int on_allocation(void *context)
{
	struct tk_bpf_shared *state = get_shared();
	__u64 which = bpf_get_attach_cookie(context);
	__u64 first = ((__u64 *)context)[FIRST_ARGUMENT_INDEX];
	__u64 second = ((__u64 *)context)[SECOND_ARGUMENT_INDEX];
	__u64 third = ((__u64 *)context)[THIRD_ARGUMENT_INDEX];

	/* The verifier takes only fixed offsets into the context. */
	TK_WALK_OPAQUE(first);
	TK_WALK_OPAQUE(second);
	TK_WALK_OPAQUE(third);
	__u64 size = which == TK_BPF_SIZE_FIRST     ? first
	             : which == TK_BPF_SIZE_THIRD   ? third
	             : which == TK_BPF_SIZE_PRODUCT ? first * second
	                                            : second;
	__u64 interval = state ? state->alloc_interval : 0;

	if (!interval || size >= IMPOSSIBLE_BYTES || (which == TK_BPF_SIZE_RESIZED && !first) ||
	    (interval > 1 && bpf_get_prandom_u32() * interval >> 32 >= size))
		return 0;
	__u32 pid = followed_pid(state);
	struct tk_bpf_sample *sample = pid ? begin_sample(context, state, TK_BPF_TICK, pid, 1) : NULL;
	if (!sample)
		return 0;
	sample->period = size;
	end_sample(state, sample, add_user_part(context, sample));
	return 0;
}

#include "source/bpf/wakes.bpf.h"

/* Not a hook: takibi runs it to have the kernel name one of its own addresses. */
SEC("syscall")
int name_address(struct tk_bpf_name_query *query)
{
	static const char format[] = "%ps";
	__u64 mem_addr = query->mem_addr;
	char name[sizeof(query->name)] __attribute__((aligned(8))) = "";

	bpf_snprintf(name, sizeof(name), format, &mem_addr, sizeof(mem_addr));
	__builtin_memcpy(query->name, name, sizeof(name));
	return 0;
}
