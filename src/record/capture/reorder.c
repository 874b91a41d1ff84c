#include "record/capture/reorder.h"

void tk_reorder_clear(struct tk_reorder *reorder)
{
	tk_vms_clear(&reorder->vms);
	tk_owners_clear(&reorder->owners);
	tk_events_clear(&reorder->pending);
	tk_map_clear(&reorder->threads);
	tk_vec_clear(&reorder->strays);
}

void tk_reorder_note_thread(struct tk_reorder *reorder, pid_t pid, pid_t tid)
{
	tk_map_put(&reorder->threads, (uint64_t)tid, (uint64_t)pid);
	if (reorder->polling && !(reorder->scope->kind == TK_SCOPE_SELF && tk_is_own_thread(tid)))
		tk_thread_poll_add(reorder->polling, pid, tid);
}

static void note_stray(struct tk_reorder *reorder, pid_t pid)
{
	if (!tk_pids_has(&reorder->strays, pid))
		(void)tk_vec_push(&reorder->strays, pid);
}

static void note_gap(struct tk_reorder *reorder)
{
	for (size_t i = 0; i < reorder->threads.cap; i++) {
		if (reorder->threads.slots[i].value)
			note_stray(reorder, (pid_t)reorder->threads.slots[i].value);
	}
}

/* An engine moves a process into its container between the fork and the exec. */
static void place(struct tk_reorder *reorder, struct tk_event *event)
{
	event->container = reorder->containers ? tk_container_label(reorder->containers, event->pid)
	                                       : reorder->scope->container;
	if (!reorder->services)
		return;
	tk_services_meet(reorder->services, event->container);
	event->unit = tk_services_unit(reorder->services, event->pid);
}

enum fate {
	BORN = 1,
	ENDED = 2,
	NEEDED = 4,
};

static void add_fate(struct tk_map *fates, pid_t pid, enum fate fate)
{
	if (!tk_map_put(fates, (uint64_t)pid, tk_map_get(fates, (uint64_t)pid) | fate))
		tk_map_clear(fates);
}

/* A child inherits its parent's mappings, and a thread may outlive the first. */
static void find_fates(const struct tk_events *events, struct tk_map *fates)
{
	for (size_t i = 0; i < events->list.len; i++) {
		const struct tk_event *event = events->list.at[i].event;
		bool has_ended = tk_map_get(fates, (uint64_t)event->pid) & ENDED;

		if (event->type == TK_EVENT_FORK) {
			add_fate(fates, event->parent.pid, NEEDED);
			add_fate(fates, event->pid, has_ended ? NEEDED : BORN);
		} else if (event->type == TK_EVENT_EXIT) {
			add_fate(fates, event->pid, ENDED);
		} else if (has_ended || (event->type != TK_EVENT_MAP && event->type != TK_EVENT_EXEC)) {
			add_fate(fates, event->pid, NEEDED);
		}
	}
}

/* False for an event that is to be left out. */
static bool observe(struct tk_reorder *reorder, struct tk_event *event, bool is_passing)
{
	switch (event->type) {
	case TK_EVENT_SAMPLE:
		/* Its fork was lost. */
		if (event->sample.snapshot.stack.count && event->sample.state == TK_STATE_RUNNING &&
		    !tk_reorder_follows(reorder, event->tid))
			note_stray(reorder, event->pid);
		if (reorder->waits && event->sample.state == TK_STATE_RUNNING)
			tk_waits_weigh_running(reorder->waits, event);
		return event->pid != reorder->awaiting_exec;
	case TK_EVENT_MAP:
		if (is_passing)
			return false;
		event->map.module =
			tk_modules_get(reorder->modules, event->pid, &event->map.region, event->time_ns);
		return true;
	case TK_EVENT_WAIT:
		return event->pid != reorder->awaiting_exec;
	case TK_EVENT_FOUND:
		place(reorder, event);
		return true;
	case TK_EVENT_EXEC:
		if (!is_passing)
			place(reorder, event);
		tk_reorder_note_thread(reorder, event->pid, event->tid);
		break;
	case TK_EVENT_FORK:
		tk_reorder_note_thread(reorder, event->pid, event->tid);
		break;
	case TK_EVENT_EXIT:
		/* The kernel also reports an exit when it takes its events off a setuid program. */
		if (event->tid == event->pid && tk_reorder_follows(reorder, event->tid))
			note_stray(reorder, event->pid);
		tk_map_remove(&reorder->threads, (uint64_t)event->tid);
		break;
	case TK_EVENT_GAP:
		note_gap(reorder);
		return false;
	default:
		return true;
	}
	if (event->pid == reorder->awaiting_exec)
		reorder->awaiting_exec = 0;
	return true;
}

void tk_reorder_pass_on(struct tk_reorder *reorder, uint64_t watermark_ns)
{
	tk_auto(tk_map_clear) struct tk_map fates = { 0 };
	struct tk_events *pending = &reorder->pending;
	size_t kept = 0;

	reorder->sampler->ops->collect(reorder->sampler, pending);
	tk_vms_read_epochs(&reorder->vms);
	reorder->dropped_samples += pending->dropped;
	pending->dropped = 0;
	if (!tk_vec_sort_by_key(&pending->list))
		return;
	size_t ready = tk_vec_rank(&pending->list, watermark_ns);
	if (reorder->is_thrifty)
		find_fates(pending, &fates);
	for (size_t i = 0; i < pending->list.len; i++) {
		struct tk_event *event = pending->list.at[i].event;

		if (i < ready &&
		    !observe(reorder, event, tk_map_get(&fates, (uint64_t)event->pid) == (BORN | ENDED))) {
			free(event);
			continue;
		}
		if (i < ready) {
			tk_owners_observe(&reorder->owners, event);
			tk_vms_observe(&reorder->vms, event);
		}
		pending->list.at[kept++] = pending->list.at[i];
	}
	ready -= pending->list.len - kept;
	pending->list.len = kept;
	reorder->dropped_samples += tk_queue_send(reorder->queue, pending, ready);
	tk_vms_probe(&reorder->vms);
	tk_queue_send(reorder->queue, &reorder->vms.warnings, reorder->vms.warnings.list.len);
}

bool tk_reorder_holds_mapping(const struct tk_reorder *reorder)
{
	for (size_t i = 0; i < reorder->pending.list.len; i++) {
		if (reorder->pending.list.at[i].event->type == TK_EVENT_MAP)
			return true;
	}
	return false;
}
