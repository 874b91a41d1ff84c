#include "record/capture/reorder.h"

void tk_drain_clear(struct tk_drain *drain)
{
	tk_residents_clear(&drain->residents);
	tk_witness_clear(&drain->witness);
	tk_events_clear(&drain->pending);
	tk_map_clear(&drain->threads);
	tk_vec_clear(&drain->strays);
}

void tk_drain_note_thread(struct tk_drain *drain, pid_t pid, pid_t tid)
{
	tk_map_put(&drain->threads, (uint64_t)tid, (uint64_t)pid);
	if (drain->roster && !(drain->scope->kind == TK_SCOPE_SELF && tk_is_own_thread(tid)))
		tk_roster_add(drain->roster, pid, tid);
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

/* An engine moves a process into its container between the fork and the exec. */
static void place(struct tk_drain *drain, struct tk_event *event)
{
	event->container = drain->containers ? tk_container_label(drain->containers, event->pid)
	                                     : drain->scope->container;
	if (!drain->services)
		return;
	tk_services_meet(drain->services, event->container);
	event->unit = tk_services_unit(drain->services, event->pid);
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
static bool observe(struct tk_drain *drain, struct tk_event *event, bool is_passing)
{
	switch (event->type) {
	case TK_EVENT_SAMPLE:
		/* Its fork was lost. */
		if (event->sample.snapshot.stack.count && event->sample.state == TK_STATE_RUNNING &&
		    !tk_drain_follows(drain, event->tid))
			note_stray(drain, event->pid);
		if (drain->waits && event->sample.state == TK_STATE_RUNNING)
			tk_waits_weigh_running(drain->waits, event);
		return event->pid != drain->awaiting_exec;
	case TK_EVENT_MAP:
		if (is_passing)
			return false;
		event->map.module =
			tk_modules_get(drain->modules, event->pid, &event->map.region, event->time_ns);
		return true;
	case TK_EVENT_WAIT:
		return event->pid != drain->awaiting_exec;
	case TK_EVENT_FOUND:
		place(drain, event);
		return true;
	case TK_EVENT_EXEC:
		if (!is_passing)
			place(drain, event);
		tk_drain_note_thread(drain, event->pid, event->tid);
		break;
	case TK_EVENT_FORK:
		tk_drain_note_thread(drain, event->pid, event->tid);
		break;
	case TK_EVENT_EXIT:
		/* The kernel also reports an exit when it takes its events off a setuid program. */
		if (event->tid == event->pid && tk_drain_follows(drain, event->tid))
			note_stray(drain, event->pid);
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

void tk_drain_pass_on(struct tk_drain *drain, uint64_t watermark_ns)
{
	tk_auto(tk_map_clear) struct tk_map fates = { 0 };
	struct tk_events *pending = &drain->pending;
	size_t kept = 0;

	drain->sampler->ops->collect(drain->sampler, pending);
	tk_residents_read_epochs(&drain->residents);
	drain->dropped_samples += pending->dropped;
	pending->dropped = 0;
	if (!tk_vec_sort_by_key(&pending->list))
		return;
	size_t ready = tk_vec_rank(&pending->list, watermark_ns);
	if (drain->is_thrifty)
		find_fates(pending, &fates);
	for (size_t i = 0; i < pending->list.len; i++) {
		struct tk_event *event = pending->list.at[i].event;

		if (i < ready &&
		    !observe(drain, event, tk_map_get(&fates, (uint64_t)event->pid) == (BORN | ENDED))) {
			free(event);
			continue;
		}
		if (i < ready) {
			tk_witness_observe(&drain->witness, event);
			tk_residents_observe(&drain->residents, event);
		}
		pending->list.at[kept++] = pending->list.at[i];
	}
	ready -= pending->list.len - kept;
	pending->list.len = kept;
	drain->dropped_samples += tk_queue_send(drain->queue, pending, ready);
	tk_residents_probe(&drain->residents);
	tk_queue_send(drain->queue, &drain->residents.warnings, drain->residents.warnings.list.len);
}

bool tk_drain_holds_mapping(const struct tk_drain *drain)
{
	for (size_t i = 0; i < drain->pending.list.len; i++) {
		if (drain->pending.list.at[i].event->type == TK_EVENT_MAP)
			return true;
	}
	return false;
}
