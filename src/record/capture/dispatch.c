#include "record/capture/dispatch.h"

#include "record/capture/reorder.h"

void tk_dispatch_close(struct tk_dispatch *dispatch)
{
	tk_sources_close(&dispatch->sources);
	tk_proc_events_clear(&dispatch->proc_events);
	tk_thread_poll_clear(&dispatch->polling);
	tk_threads_clear(&dispatch->threads);
	tk_vms_clear(&dispatch->vms);
	tk_owners_clear(&dispatch->owners);
	tk_titles_clear(&dispatch->titles);
	tk_events_clear(&dispatch->pending);
	tk_vec_clear(&dispatch->strays);
	dispatch->sampler = NULL;
}

void tk_dispatch_note_thread(struct tk_dispatch *dispatch, pid_t pid, pid_t tid)
{
	struct tk_followed *thread = tk_threads_add(&dispatch->threads, pid, tid);

	if (thread)
		thread->is_recorder = dispatch->scope->kind == TK_SCOPE_SELF && tk_is_own_thread(tid);
}

static void note_stray(struct tk_dispatch *dispatch, pid_t pid)
{
	if (!tk_pids_has(&dispatch->strays, pid))
		(void)tk_vec_push(&dispatch->strays, pid);
}

static void note_gap(struct tk_dispatch *dispatch)
{
	for (size_t i = 0; i < dispatch->threads.list.len; i++) {
		if (!dispatch->threads.list.at[i]->has_exited)
			note_stray(dispatch, dispatch->threads.list.at[i]->pid);
	}
}

/* If threads are polled, the entry stays for the poll's last look. */
static void note_exit(struct tk_dispatch *dispatch, const struct tk_event *event)
{
	struct tk_followed *thread = tk_threads_find(&dispatch->threads, event->tid);

	if (!thread || thread->has_exited)
		return;
	/* The kernel also reports an exit when it takes its events off a setuid program. */
	if (event->tid == event->pid)
		note_stray(dispatch, event->pid);
	thread->has_exited = true;
	if (!dispatch->polling.period_ns)
		tk_threads_remove(&dispatch->threads, thread);
}

/* An engine moves a process into its container between the fork and the exec. */
static void place(struct tk_dispatch *dispatch, struct tk_event *event)
{
	event->container = dispatch->containers ? tk_container_label(dispatch->containers, event->pid)
	                                        : dispatch->scope->container;
	if (!dispatch->services)
		return;
	tk_services_meet(dispatch->services, event->container);
	event->unit = tk_services_unit(dispatch->services, event->pid);
}

/* False for an event that is to be left out. */
static bool observe(struct tk_dispatch *dispatch, struct tk_event *event, bool is_unsampled)
{
	switch (event->type) {
	case TK_EVENT_SAMPLE:
		/* A tracepoint such as sched:sched_wakeup also fires in the stranger that wakes a target.
		 */
		if (dispatch->has_tracepoints && !tk_threads_find(&dispatch->threads, event->tid))
			return false;
		/* Its fork was lost. */
		if (event->sample.snapshot.stack.count && event->sample.state == TK_STATE_RUNNING &&
		    !tk_dispatch_follows(dispatch, event->tid))
			note_stray(dispatch, event->pid);
		return event->pid != dispatch->awaiting_exec;
	case TK_EVENT_TITLE:
		return !dispatch->has_tracepoints || tk_threads_find(&dispatch->threads, event->tid);
	case TK_EVENT_MAP:
		if (is_unsampled)
			return false;
		event->map.module =
			tk_modules_get(dispatch->modules, event->pid, &event->map.region, event->time_ns);
		return true;
	case TK_EVENT_FOUND:
		place(dispatch, event);
		return true;
	case TK_EVENT_EXEC:
		if (!is_unsampled)
			place(dispatch, event);
		tk_dispatch_note_thread(dispatch, event->pid, event->tid);
		break;
	case TK_EVENT_FORK:
		tk_dispatch_note_thread(dispatch, event->pid, event->tid);
		break;
	case TK_EVENT_EXIT:
		note_exit(dispatch, event);
		break;
	case TK_EVENT_GAP:
		note_gap(dispatch);
		return false;
	default:
		return true;
	}
	if (event->pid == dispatch->awaiting_exec)
		dispatch->awaiting_exec = 0;
	return true;
}

static void pass_on_recipes(struct tk_dispatch *dispatch)
{
	struct tk_vms *vms = &dispatch->vms;

	for (size_t i = 0; i < vms->changes.len; i++)
		tk_sources_set_recipe(&dispatch->sources, &vms->changes.at[i], &vms->warnings);
	vms->changes.len = 0;
}

/* Returns how many of the pending events are ready. A program that records itself knows its title.
 */
static size_t put_in_order(struct tk_dispatch *dispatch, uint64_t watermark_ns)
{
	struct tk_events *pending = &dispatch->pending;
	size_t ready = tk_reorder(pending, watermark_ns);
	size_t len = pending->list.len;

	if (dispatch->scope->kind != TK_SCOPE_SELF)
		tk_titles_observe(&dispatch->titles, pending, ready);
	return pending->list.len == len ? ready : tk_reorder(pending, watermark_ns);
}

void tk_dispatch_pass_on(struct tk_dispatch *dispatch, uint64_t watermark_ns)
{
	tk_auto(tk_map_clear) struct tk_map unsampled = { 0 };
	struct tk_events *pending = &dispatch->pending;
	size_t kept = 0;

	tk_sources_collect(&dispatch->sources, pending);
	tk_vms_read_epochs(&dispatch->vms);
	dispatch->dropped_samples += pending->dropped;
	pending->dropped = 0;
	uint64_t unread_ns = tk_sources_summed(&dispatch->sources).unread_ns;
	size_t ready = put_in_order(dispatch, TK_MIN(watermark_ns, unread_ns ?: UINT64_MAX));
	if (dispatch->is_thrifty)
		tk_find_unsampled_processes(pending, &unsampled);
	for (size_t i = 0; i < pending->list.len; i++) {
		struct tk_event *event = pending->list.at[i].event;

		if (i < ready && !(observe(dispatch, event, tk_map_get(&unsampled, (uint64_t)event->pid)) &&
		                   tk_sources_observe(&dispatch->sources, event))) {
			free(event);
			continue;
		}
		if (i < ready) {
			tk_owners_observe(&dispatch->owners, event);
			tk_vms_observe(&dispatch->vms, event);
			pass_on_recipes(dispatch);
		}
		pending->list.at[kept++] = pending->list.at[i];
	}
	ready -= pending->list.len - kept;
	pending->list.len = kept;
	dispatch->dropped_samples += tk_queue_send(dispatch->queue, pending, ready);
	tk_vms_probe(&dispatch->vms);
	pass_on_recipes(dispatch);
	tk_queue_send(dispatch->queue, &dispatch->vms.warnings, dispatch->vms.warnings.list.len);
}

bool tk_dispatch_holds_mapping(const struct tk_dispatch *dispatch)
{
	for (size_t i = 0; i < dispatch->pending.list.len; i++) {
		if (dispatch->pending.list.at[i].event->type == TK_EVENT_MAP)
			return true;
	}
	return false;
}
