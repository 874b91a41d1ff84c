/* The hooks of --wakers, for capture.bpf.c. As a followed thread leaves a CPU, only the time is
 * kept. When it is woken, the length of its wait is known, and the wait counts for that many ticks,
 * rounded by chance. Only if those are any is the waker's stack copied, and the sleeper's once it
 * is back on a CPU. So short waits are sampled without bias, at no more than the sampling rate. */
#pragma once

/* Of a wait that began before its thread was followed. */
#define LONG_AGO_NS 1
#define TASK_UNINTERRUPTIBLE 2

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct tk_bpf_wait);
} waits SEC(".maps");

/* NULL unless the task is followed. */
static __always_inline struct tk_bpf_wait *wait_of(struct tk_bpf_shared *state,
                                                   struct task_struct *task, __u64 out_ns)
{
	struct tk_bpf_wait *wait = bpf_task_storage_get(&waits, task, NULL, 0);

	if (wait || !followed_pid_of(state, task))
		return wait;
	wait = bpf_task_storage_get(&waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (wait)
		wait->out_ns = out_ns;
	return wait;
}

static __always_inline __u32 ticks_in(const struct tk_bpf_shared *state, __u64 ns)
{
	__u64 period_ns = state->wait_period_ns;

	return period_ns ? (ns + bpf_get_prandom_u32() % period_ns) / period_ns : 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *context)
{
	struct tk_bpf_shared *state = get_shared();
	struct tk_bpf_wait *wait = state ? wait_of(state, bpf_get_current_task_btf(), 0) : NULL;

	if (wait)
		*wait = (struct tk_bpf_wait){ .out_ns = bpf_ktime_get_ns() };
	return 0;
}

/* sched_wakeup may run on the sleeper's CPU, away from the waker. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *context)
{
	struct task_struct *task = (struct task_struct *)context[0];
	struct tk_bpf_shared *state = get_shared();
	struct tk_bpf_wait *wait =
		state ? wait_of(state, task, BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) ? 0 : LONG_AGO_NS)
			  : NULL;

	if (!wait || !wait->out_ns || wait->woken_ns)
		return 0;
	wait->woken_ns = bpf_ktime_get_ns();
	wait->blocked_ticks = ticks_in(state, wait->woken_ns - wait->out_ns);
	wait->is_from_before = wait->out_ns == LONG_AGO_NS;
	if (!wait->blocked_ticks)
		return 0;
	wait->is_uninterruptible = BPF_CORE_READ(task, __state) & TASK_UNINTERRUPTIBLE;
	struct tk_bpf_sample *sample =
		begin_sample(context, state, TK_BPF_WAKING, followed_pid(state), 1);
	if (!sample)
		return 0;
	sample->time_ns = wait->woken_ns;
	sample->header.woken_pid = followed_pid_of(state, task);
	/* The verifier wants a plain number there. */
	__u64 task_address;
	bpf_probe_read_kernel(&task_address, sizeof(task_address), &task);
	sample->header.woken_tid = visible_id(task_address, state->pid_namespace);
	bpf_get_current_comm(sample->header.name, sizeof(sample->header.name));
	end_sample(state, sample, add_user_part(context, sample));
	return 0;
}

static __always_inline int resume(void *context)
{
	struct tk_bpf_wait *wait = bpf_task_storage_get(&waits, bpf_get_current_task_btf(), NULL, 0);
	struct tk_bpf_shared *state = wait && wait->out_ns ? get_shared() : NULL;

	if (!state)
		return 0;
	struct tk_bpf_wait ended = *wait;
	wait->out_ns = 0;
	ended.runnable_ticks = ticks_in(state, bpf_ktime_get_ns() - (ended.woken_ns ?: ended.out_ns));
	if (!ended.blocked_ticks && !ended.runnable_ticks)
		return 0;
	struct tk_bpf_sample *sample =
		begin_sample(context, state, TK_BPF_RESUMING, followed_pid(state), 1);
	if (!sample)
		return 0;
	sample->header.wait = ended;
	end_sample(state, sample, add_user_part(context, sample));
	return 0;
}

/* Both run in the thread that has just got a CPU. The first needs Linux 6.16. */
SEC("raw_tp/sched_exit_tp")
int on_resume(void *context)
{
	return resume(context);
}

SEC("kprobe")
int on_resume_by_probe(void *context)
{
	return resume(context);
}
