#include "record/capture/titles.h"

#include "base/clock.h"
#include "process/title.h"

#define LONGEST_LOOK_INTERVAL_NS (250 * TK_MS)
/* Each title is a row of the profile. After this many, a title only loses the words that change. */
#define MOST_ROLES 4

struct process {
	uint64_t first_look_ns;
	uint64_t next_look_ns;
	unsigned roles; /* that it has had */
	char role[TK_TITLE_SIZE];
	char told[TK_TITLE_SIZE];
};

void tk_titles_clear(struct tk_titles *titles)
{
	for (size_t i = 0; i < titles->processes.cap; i++)
		free(tk_map_pointer(titles->processes.slots[i].value));
	tk_map_clear(&titles->processes);
}

static void forget(struct tk_titles *titles, pid_t pid)
{
	free(tk_map_get_pointer(&titles->processes, (uint64_t)pid));
	tk_map_remove(&titles->processes, (uint64_t)pid);
}

static bool ends_program(const struct tk_event *event)
{
	return event->tid == event->pid &&
	       (event->type == TK_EVENT_EXEC || event->type == TK_EVENT_FORK ||
	        event->type == TK_EVENT_EXIT);
}

/* What is read now would be the title of the next program, or of the next process with that id. */
static bool is_outdated(const struct tk_events *events, size_t index)
{
	pid_t pid = events->list.at[index].event->pid;

	for (size_t i = index + 1; i < events->list.len; i++) {
		const struct tk_event *later = events->list.at[i].event;

		if (later->pid == pid && ends_program(later) && later->type != TK_EVENT_EXIT)
			return true;
	}
	return false;
}

static void update(struct process *process, const struct tk_title *title, bool keeps_all)
{
	const char *text = keeps_all ? title->whole : title->role;
	bool is_new = strcmp(process->role, title->role) != 0 || (!process->roles && *text);

	if (is_new && process->roles < MOST_ROLES) {
		process->roles++;
		memcpy(process->role, title->role, TK_TITLE_SIZE);
		memcpy(process->told, text, TK_TITLE_SIZE);
	} else {
		tk_title_keep_common(process->told, text);
	}
}

/* False if the process is gone. */
static bool look(struct tk_titles *titles, struct process *process, struct tk_events *events,
                 size_t index)
{
	const struct tk_event *sample = events->list.at[index].event;
	struct process next = *process;
	struct tk_title title;

	if (!tk_title_read(sample->pid, &title))
		return false;
	update(&next, &title, titles->keeps_all);
	if (strcmp(next.told, process->told) != 0) {
		struct tk_event *event = is_outdated(events, index)
		                             ? NULL
		                             : tk_event_new(TK_EVENT_TITLE, sample->pid, sample->tid,
		                                            sample->time_ns - 1, TK_TITLE_SIZE);

		if (!event)
			return true;
		memcpy(event->extra, next.told, TK_TITLE_SIZE);
		tk_events_add(events, event);
	}
	*process = next;
	return true;
}

static struct process *process_of(struct tk_titles *titles, pid_t pid, uint64_t now_ns)
{
	struct process *process = tk_map_get_pointer(&titles->processes, (uint64_t)pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || !tk_map_put_pointer(&titles->processes, (uint64_t)pid, process)) {
		free(process);
		return NULL;
	}
	process->first_look_ns = now_ns;
	return process;
}

void tk_titles_observe(struct tk_titles *titles, struct tk_events *events, size_t ready)
{
	uint64_t now_ns = tk_now_ns();

	for (size_t i = 0; i < ready; i++) {
		const struct tk_event *event = events->list.at[i].event;

		if (ends_program(event))
			forget(titles, event->pid);
		struct process *process =
			event->type == TK_EVENT_SAMPLE ? process_of(titles, event->pid, now_ns) : NULL;
		if (!process || now_ns < process->next_look_ns)
			continue;
		process->next_look_ns = now_ns + TK_MIN(TK_MS + (now_ns - process->first_look_ns) / 4,
		                                        LONGEST_LOOK_INTERVAL_NS);
		/* A process is sampled on its way out too, after its exit was reported. */
		if (!look(titles, process, events, i) && !process->roles)
			forget(titles, event->pid);
	}
}
