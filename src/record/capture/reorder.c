#include "record/capture/reorder.h"

size_t tk_reorder(struct tk_events *events, uint64_t watermark_ns)
{
	return tk_vec_sort_by_key(&events->list) ? tk_vec_rank(&events->list, watermark_ns) : 0;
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

void tk_find_unsampled_processes(const struct tk_events *events, struct tk_map *pids)
{
	tk_auto(tk_map_clear) struct tk_map fates = { 0 };

	find_fates(events, &fates);
	for (size_t i = 0; i < fates.cap; i++) {
		if (fates.slots[i].value == (BORN | ENDED))
			tk_map_put(pids, fates.slots[i].key, 1);
	}
}
