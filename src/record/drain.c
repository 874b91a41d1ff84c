#include "record/drain.h"

#include "base/clock.h"

/* An event is stamped a moment before it can be read. */
#define STAMP_TO_RING_NS (1 * TK_MS)
#define REVIEW_INTERVAL_NS (50 * TK_MS)
#define MAX_ROUNDS 16

void tk_drain_clear(struct tk_drain *drain)
{
	tk_events_clear(&drain->pending);
	tk_map_clear(&drain->threads);
	tk_vec_clear(&drain->strays);
}

static bool is_followed(const struct tk_drain *drain, pid_t tid)
{
	return tk_map_get(&drain->threads, (uint64_t)tid);
}

static void note_thread(struct tk_drain *drain, pid_t pid, pid_t tid)
{
	tk_map_put(&drain->threads, (uint64_t)tid, (uint64_t)pid);
}

static void note_stray(struct tk_drain *drain, pid_t pid)
{
	if (!tk_pids_has(&drain->strays, pid))
		(void)tk_vec_push(&drain->strays, pid);
}

static void note_gap(struct tk_drain *drain)
{
	for (size_t i = 0; i < drain->threads.cap; i++) {
		if (drain->threads.slots[i].value)
			note_stray(drain, (pid_t)drain->threads.slots[i].value);
	}
}

/* False for an event that is to be left out. */
static bool observe(struct tk_drain *drain, struct tk_event *event)
{
	switch (event->type) {
	case TK_EVENT_SAMPLE:
		/* The kernel takes its events off a process that runs a setuid program. */
		if (event->sample.snapshot.stack.count && !is_followed(drain, event->tid))
			note_stray(drain, event->pid);
		return event->pid != drain->awaiting_exec;
	case TK_EVENT_MAP:
		event->map.module =
			tk_modules_get(drain->modules, event->pid, &event->map.region, event->time_ns);
		return true;
	case TK_EVENT_EXEC:
	case TK_EVENT_FORK:
		note_thread(drain, event->pid, event->tid);
		break;
	case TK_EVENT_EXIT:
		tk_map_remove(&drain->threads, (uint64_t)event->tid);
		break;
	case TK_EVENT_GAP:
		note_gap(drain);
		return false;
	default:
		return true;
	}
	if (event->pid == drain->awaiting_exec)
		drain->awaiting_exec = 0;
	return true;
}

static void pass_on(struct tk_drain *drain, uint64_t watermark_ns)
{
	struct tk_events *pending = &drain->pending;
	size_t kept = 0;

	drain->sampler->ops->collect(drain->sampler, pending);
	drain->dropped_samples += pending->dropped;
	pending->dropped = 0;
	if (!tk_vec_sort_by_key(&pending->list))
		return;
	size_t ready = tk_vec_rank(&pending->list, watermark_ns);
	for (size_t i = 0; i < pending->list.len; i++) {
		if (i >= ready || observe(drain, pending->list.at[i].event))
			pending->list.at[kept++] = pending->list.at[i];
		else
			free(pending->list.at[i].event);
	}
	ready -= pending->list.len - kept;
	pending->list.len = kept;
	drain->dropped_samples += tk_queue_send(drain->queue, pending, ready);
}

/* The events are dated back to before the process was followed, so that real ones overrule them. */
static bool read_mappings(struct tk_drain *drain, pid_t pid, uint64_t time_ns, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer maps = { 0 };
	struct tk_region region;

	if (!tk_proc_read_maps(pid, &maps) && errno == EACCES) {
		tk_error_set(err, errno, "cannot read the mappings of process %d", pid);
		tk_error_advise(err, "Run takibi with sudo, or give it CAP_SYS_PTRACE.");
		return false;
	}
	if (!*tk_buffer_string(&maps))
		return true;
	tk_events_add(&drain->pending, tk_event_new(TK_EVENT_FOUND, pid, pid, time_ns, 0));
	for (char *text = (char *)maps.data; tk_proc_next_region(&text, &region);)
		tk_events_add(&drain->pending, tk_event_new_map(pid, time_ns, &region));
	return true;
}

static bool follow_new_threads(struct tk_drain *drain, pid_t pid, uint64_t *time_ns, bool *found,
                               struct tk_error *err)
{
	tk_auto(tk_vec_clear) tk_pids tids = { 0 };

	/* Those that a followed thread created are followed already, and their forks tell us which. */
	tk_proc_threads(pid, &tids);
	*time_ns = tk_now_ns();
	pass_on(drain, *time_ns);
	*found = false;
	for (size_t i = 0; i < tids.len; i++) {
		char name[TK_THREAD_NAME_SIZE];
		pid_t tid = tids.at[i];

		if (is_followed(drain, tid))
			continue;
		if (!drain->sampler->ops->follow(drain->sampler, pid, tid, err)) {
			if (err->code == ESRCH)
				continue;
			return false;
		}
		*found = true;
		note_thread(drain, pid, tid);
		tk_proc_thread_name(tid, name);
		tk_events_add(&drain->pending, tk_event_new_named(TK_EVENT_NAME, pid, tid, *time_ns, name));
	}
	return true;
}

static bool adopt(struct tk_drain *drain, pid_t pid, struct tk_error *err)
{
	uint64_t time_ns;
	bool found;

	if (!follow_new_threads(drain, pid, &time_ns, &found, err) ||
	    !read_mappings(drain, pid, time_ns, err))
		return false;
	for (int round = 0; found && round < MAX_ROUNDS; round++) {
		if (!follow_new_threads(drain, pid, &time_ns, &found, err))
			return false;
	}
	return true;
}

bool tk_drain_follow_launch(struct tk_drain *drain, pid_t pid, struct tk_error *err)
{
	drain->awaiting_exec = pid;
	note_thread(drain, pid, pid);
	return drain->sampler->ops->follow(drain->sampler, pid, pid, err);
}

bool tk_drain_attach(struct tk_drain *drain, const tk_pids *pids, struct tk_error *err)
{
	tk_auto(tk_vec_clear) tk_pids family = { 0 };

	for (size_t i = 0; i < pids->len; i++) {
		if (!adopt(drain, pids->at[i], err))
			return false;
		if (!tk_vec_push(&family, pids->at[i]))
			return tk_fail_memory(err);
	}
	tk_proc_add_descendants(&family);
	for (size_t i = pids->len; i < family.len; i++)
		adopt(drain, family.at[i], &(struct tk_error){ 0 });
	return true;
}

static void review_strays(struct tk_drain *drain)
{
	tk_auto(tk_vec_clear) tk_pids strays = drain->strays;

	drain->strays = (tk_pids){ 0 };
	for (size_t i = 0; i < strays.len; i++)
		adopt(drain, strays.at[i], &(struct tk_error){ 0 });
	drain->next_review_ns = tk_now_ns() + REVIEW_INTERVAL_NS;
}

void tk_drain_pump(struct tk_drain *drain, bool last)
{
	uint64_t now_ns = tk_now_ns();

	pass_on(drain, last ? UINT64_MAX : now_ns - STAMP_TO_RING_NS);
	if (!last && drain->strays.len && now_ns >= drain->next_review_ns)
		review_strays(drain);
}
