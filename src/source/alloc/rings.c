#include "source/alloc/rings.h"

#include "base/clock.h"
#include "source/alloc/options.h"

/* Both leave the queue room for other sources, since it drops what does not fit. */
#define MOST_QUEUED_BYTES (8 * TK_MIB)
#define MOST_BYTES_A_TURN (4 * TK_MIB)
#define SWEEP_INTERVAL_NS (100 * TK_MS)
/* By then an event has left the dispatch. */
#define DISPATCH_NS (2 * TK_MS)
#define LONGEST_WAIT_TO_CONNECT_NS (60 * TK_SECOND)

static const struct {
	enum tk_ring_note note;
	const char *text;
} warnings[] = {
	{ TK_RING_JVM_REFUSED,
	  "its Java objects are missing, since the JVM would not sample them\nThat needs JDK 11 or "
	  "later, and no other profiler of allocations in the same JVM." },
	{ TK_RING_RUBY_IS_UNSAFE,
	  "its Ruby objects are missing, since a hook on them crashes Ruby 3.2.0 to 3.2.2\nWhat they "
	  "get from malloc is there. For the rest, use a later Ruby." },
	{ TK_RING_RUBY_HAS_RACTORS,
	  "its Ruby objects were followed only until it made a Ractor, and are left out of 'live'\n"
	  "What they get from malloc after that is there." },
	{ TK_RING_IS_ABANDONED, "it stopped sampling, since takibi read nothing for a minute" },
};

void tk_warn_about(pid_t pid, const char *text, struct tk_events *events)
{
	char name[TK_THREAD_NAME_SIZE];
	char whole[2048];

	tk_proc_thread_name(pid, name);
	snprintf(whole, sizeof(whole), "%s: %s", *name ? name : "a process", text);
	tk_events_add(events, tk_event_new_warning(whole));
}

static void hooked_clear(struct tk_hooked *hooked)
{
	tk_ring_release(hooked->reader.ring);
	tk_ring_reader_clear(&hooked->reader);
	free(hooked->stand_in);
}

void tk_rings_clear(struct tk_rings *rings)
{
	for (size_t i = 0; i < rings->list.len; i++)
		hooked_clear(&rings->list.at[i]);
	tk_vec_clear(&rings->list);
}

const struct tk_hooked *tk_rings_find(const struct tk_rings *rings, pid_t pid, uint64_t notes)
{
	for (size_t i = 0; i < rings->list.len; i++) {
		const struct tk_hooked *hooked = &rings->list.at[i];

		if (hooked->reader.pid == pid && !hooked->is_replaced && hooked->notes & notes)
			return hooked;
	}
	return NULL;
}

static void replace(struct tk_hooked *hooked)
{
	hooked->reader.has_ended = hooked->is_replaced = true;
}

static void check_process(struct tk_hooked *hooked, struct tk_stat *stat)
{
	if (!tk_read_process_stat(hooked->reader.pid, stat) || stat->state == 'Z')
		hooked->reader.has_ended |= tk_proc_has_exited(hooked->reader.pid);
	else if (hooked->program && stat->stack_top_mem_addr && stat->program != hooked->program)
		replace(hooked);
}

/* What /proc says of its program now is dated back, so that it serves the records from that time.
 */
static void read_side_events(const struct tk_rings *rings, struct tk_hooked *hooked,
                             uint64_t time_ns, struct tk_events *events)
{
	struct tk_followed *stand_in = hooked->stand_in;

	if (!stand_in || hooked->reader.has_ended)
		return;
	check_process(hooked, &stand_in->stat);
	if (hooked->reader.has_ended || !stand_in->stat.stack_top_mem_addr)
		return;
	stand_in->pid = stand_in->tid = hooked->reader.pid;
	stand_in->checked_ns = tk_now_ns();
	tk_proc_events_refresh(rings->setup->proc_events, stand_in, events);
	for (size_t i = 0; i < events->list.len; i++) {
		struct tk_event *event = events->list.at[i].event;

		if (event->pid == stand_in->pid && event->time_ns > time_ns &&
		    (event->type == TK_EVENT_EXEC || event->type == TK_EVENT_FOUND ||
		     event->type == TK_EVENT_MAP))
			events->list.at[i].time_ns = event->time_ns = time_ns;
	}
}

void tk_rings_add(struct tk_rings *rings, struct tk_alloc_ring *ring, pid_t pid,
                  struct tk_events *events)
{
	uint64_t now_ns = tk_now_ns();
	uint64_t opened_ns = ring->opened_ns;
	struct tk_stat stat = { 0 };
	struct tk_hooked hooked = {
		{ ring, pid, rings->setup->alloc->interval,
		  now_ns - opened_ns < LONGEST_WAIT_TO_CONNECT_NS ? opened_ns : now_ns },
		.notes =
			ring->notes & (TK_RING_HOOKS_MALLOC | TK_RING_HAS_OWN_ALLOCATOR | TK_RING_IS_OF_JVM),
		.program = tk_read_process_stat(pid, &stat) && stat.stack_top_mem_addr ? stat.program : 0,
		.is_forked = ring->parent_pid,
		.stand_in = rings->setup->proc_events ? calloc(1, sizeof(*hooked.stand_in)) : NULL,
	};

	for (size_t i = 0; i < rings->list.len && !(hooked.notes & TK_RING_IS_OF_JVM); i++) {
		if (rings->list.at[i].reader.pid == pid)
			replace(&rings->list.at[i]);
	}
	if (rings->is_stopped || !tk_vec_push(&rings->list, hooked)) {
		hooked_clear(&hooked);
		return;
	}
	if (hooked.is_forked && ring->pid == (uint32_t)pid)
		tk_events_add(
			events, tk_event_new_heap(pid, hooked.reader.opened_ns,
		                              (struct tk_heap_change){ TK_HEAP_FORKED, ring->parent_pid }));
}

static void warn(struct tk_hooked *hooked, struct tk_events *events)
{
	uint64_t fresh = hooked->reader.ring->notes & ~hooked->notes;

	for (size_t i = 0; i < TK_COUNT(warnings); i++) {
		if (fresh & warnings[i].note)
			tk_warn_about(hooked->reader.pid, warnings[i].text, events);
	}
	hooked->notes |= fresh;
	if (!hooked->reader.has_lost_frees || hooked->has_warned_of_frees)
		return;
	hooked->has_warned_of_frees = true;
	tk_warn_about(hooked->reader.pid,
	              "some of its frees were lost, so 'live' and 'peak' leave out all that it had "
	              "allocated until then\ntakibi was stopped or could not keep up. Raise "
	              "--alloc-interval.",
	              events);
}

static void inform(const struct tk_rings *rings, struct tk_hooked *hooked, uint64_t now_ns)
{
	const struct tk_vms *vms = rings->setup->vms;
	struct tk_alloc_ring *ring = hooked->reader.ring;
	pid_t pid = hooked->reader.pid;
	const struct tk_process_vm *found = tk_vms_find_runtime(vms, pid, &tk_runtime_ruby)
	                                        ?: tk_vms_find_runtime(vms, pid, &tk_runtime_python);

	if (found && found->vm.recipe.vm_mem_addr) {
		if (memcmp(&ring->recipe, &found->vm.recipe, sizeof(ring->recipe)) != 0)
			ring->recipe = found->vm.recipe;
		ring->recipe_state = TK_RING_RECIPE_READY;
	} else if (found && found->vm.presence == TK_RUNTIME_REFUSED) {
		ring->recipe_state = TK_RING_RECIPE_NEVER;
	}
	ring->may_exit_at_once = !hooked->stand_in && !found && !(hooked->notes & TK_RING_IS_OF_JVM);
	if (now_ns - hooked->mark_ns < DISPATCH_NS ||
	    __atomic_load_n(rings->setup->queued_bytes, __ATOMIC_RELAXED))
		return;
	ring->unwound = hooked->mark;
	hooked->mark = hooked->reader.tail;
	hooked->mark_ns = now_ns;
}

static size_t bytes_for_each(struct tk_rings *rings)
{
	size_t count = 0;

	if (__atomic_load_n(rings->setup->queued_bytes, __ATOMIC_RELAXED) > MOST_QUEUED_BYTES)
		return 0;
	for (size_t i = 0; i < rings->list.len; i++)
		count += rings->list.at[i].reader.ring->head != rings->list.at[i].reader.tail;
	return MOST_BYTES_A_TURN / (count ?: 1);
}

/* The kernel tells of an exit too, and sooner. */
static void retire(struct tk_rings *rings, struct tk_hooked *hooked, struct tk_events *events)
{
	if (!hooked->is_replaced)
		tk_events_add(events, tk_event_new_heap(hooked->reader.pid, tk_now_ns(),
		                                        (struct tk_heap_change){ TK_HEAP_ENDED }));
	rings->lost_samples_of_ended += hooked->reader.lost_samples;
	hooked_clear(hooked);
}

void tk_rings_collect(struct tk_rings *rings, struct tk_events *events)
{
	size_t most_bytes = bytes_for_each(rings);
	uint64_t now_ns = tk_now_ns();
	bool sweeps = now_ns >= rings->next_sweep_ns;
	size_t kept = 0;

	if (sweeps)
		rings->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
	rings->unread_ns = rings->lost_samples = rings->was_busy = 0;
	for (size_t i = 0; i < rings->list.len; i++) {
		struct tk_hooked *hooked = &rings->list.at[i];

		if (sweeps)
			check_process(hooked, &(struct tk_stat){ 0 });
		uint64_t next_ns = tk_ring_reader_next_ns(&hooked->reader);
		/* A runtime waits for its recipe, which takes its mappings. */
		if (next_ns || !hooked->mark_ns)
			read_side_events(rings, hooked, hooked->mark_ns ? next_ns : hooked->reader.opened_ns,
			                 events);
		tk_ring_read(&hooked->reader, next_ns ? most_bytes : 0, rings->since_ns, events);
		warn(hooked, events);
		inform(rings, hooked, now_ns);
		hooked->mark_ns = hooked->mark_ns ?: now_ns;
		rings->was_busy |= next_ns || hooked->reader.ring->unwound != hooked->reader.tail;
		if ((next_ns = tk_ring_reader_next_ns(&hooked->reader)))
			rings->unread_ns = TK_MIN(rings->unread_ns ?: UINT64_MAX, next_ns);
		if (!next_ns && hooked->reader.has_ended) {
			retire(rings, hooked, events);
			continue;
		}
		rings->lost_samples += hooked->reader.lost_samples;
		rings->list.at[kept++] = *hooked;
	}
	rings->list.len = kept;
	rings->lost_samples += rings->lost_samples_of_ended;
}

void tk_rings_observe(struct tk_rings *rings, const struct tk_event *event)
{
	for (size_t i = 0; event->type == TK_EVENT_EXEC && i < rings->list.len; i++) {
		struct tk_hooked *hooked = &rings->list.at[i];

		if (hooked->reader.pid == event->pid && !hooked->stand_in &&
		    hooked->reader.opened_ns < event->time_ns)
			replace(hooked);
	}
}

/* A writer that is in the middle of a record is not waited for. */
void tk_rings_stop(struct tk_rings *rings)
{
	rings->is_stopped = true;
	for (size_t i = 0; i < rings->list.len; i++) {
		struct tk_ring_reader *reader = &rings->list.at[i].reader;

		check_process(&rings->list.at[i], &(struct tk_stat){ 0 });
		reader->end = reader->ring->head;
		reader->ring->is_stopped = true;
	}
}
