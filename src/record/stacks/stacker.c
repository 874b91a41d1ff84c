#include "record/stacks/stacker.h"

#include <inttypes.h>

#include "process/modules.h"
#include "profile/heap.h"
#include "profile/labels.h"

/* A sample says which snapshot to forget, but the queue may drop that sample. */
#define MOST_KEPT_SNAPSHOTS 16

bool tk_stacker_init(struct tk_stacker *stacker)
{
	stacker->locator.live = stacker->live;
	return stacker->unwinder.sites.arch || tk_unwinder_init(&stacker->unwinder, tk_arch_host());
}

void tk_stacker_clear(struct tk_stacker *stacker)
{
	tk_tasks_clear(&stacker->tasks);
	tk_unwinder_clear(&stacker->unwinder);
	tk_vec_clear(&stacker->merged.frames);
	tk_map_clear(&stacker->cache);
	tk_locator_clear(&stacker->locator);
	tk_code_copies_clear(&stacker->code_copies);
	tk_map_clear(&stacker->labels);
	tk_vec_clear(&stacker->named_stacks);
	tk_buffer_clear(&stacker->own_labels);
	tk_known_waits_clear(&stacker->known_waits);
	tk_heaps_clear(&stacker->heaps);
}

static void take_runtime_name(struct tk_profile *profile, struct tk_task *task, const char *name)
{
	if (strcmp(name, tk_profile_text(profile, task->runtime_name)) == 0)
		return;
	task->runtime_name = tk_profile_string(profile, name);
	task->thread_row = 0;
}

static uint64_t since_start(const struct tk_stacker *stacker, uint64_t time_ns)
{
	return time_ns - TK_MIN(time_ns, stacker->start_ns);
}

/* The kernel cuts a name at a count of bytes, which may be inside a character. */
static uint32_t name_row(struct tk_profile *profile, const char *name)
{
	char whole[TK_THREAD_NAME_SIZE] = "";

	if (strlen(name) != sizeof(whole) - 1)
		return tk_profile_string(profile, name);
	memcpy(whole, name, tk_utf8_whole_length(name));
	return tk_profile_string(profile, whole);
}

static uint32_t thread_row(const struct tk_stacker *stacker, struct tk_task *task)
{
	struct tk_profile *profile = stacker->live->profile;
	struct tk_process *process = task->process;

	if (!process->program_row)
		process->program_row = tk_profile_intern(
			profile, programs, .start_ns = since_start(stacker, process->start_ns),
			.pid = (uint32_t)process->pid, .execs = process->execs,
			.name = name_row(profile, *process->title ? process->title : process->name),
			.labels = tk_live_profile_program_labels(stacker->live, process->container,
		                                             process->unit, process->name));
	if (!task->thread_row || profile->threads.at[task->thread_row].program != process->program_row)
		task->thread_row =
			tk_profile_intern(profile, threads, .program = process->program_row,
		                      .tid = (uint32_t)TK_MAX(task->tid, 0),
		                      .name = task->runtime_name ?: name_row(profile, tk_task_name(task)));
	return task->thread_row;
}

static uint32_t labels_of(const struct tk_stacker *stacker, const struct tk_task *task,
                          uint64_t owner_mem_addr)
{
	return (uint32_t)tk_map_get(&stacker->labels, owner_mem_addr) ?: task->labels;
}

static struct tk_kept_snapshot *find_kept(const struct tk_task *task, uint64_t id)
{
	for (size_t i = 0; id && i < task->kept.len; i++) {
		if (task->kept.at[i].id == id)
			return &task->kept.at[i];
	}
	return NULL;
}

/* The list stays in the order of age, so that the oldest goes when it is full. */
static void keep(struct tk_task *task, struct tk_kept_snapshot snapshot, uint64_t forgets_id)
{
	struct tk_kept_snapshot *old = find_kept(task, forgets_id);
	size_t index = old ? (size_t)(old - task->kept.at) : 0;

	if (old || task->kept.len == MOST_KEPT_SNAPSHOTS) {
		task->kept.len--;
		memmove(&task->kept.at[index], &task->kept.at[index + 1],
		        (task->kept.len - index) * sizeof(*old));
	}
	if (snapshot.id)
		(void)tk_vec_push(&task->kept, snapshot);
}

/* The thread's labels, and those that its runtime has read for this sample. */
static uint32_t own_labels(struct tk_stacker *stacker, const struct tk_task *task)
{
	struct tk_profile *profile = stacker->live->profile;
	uint32_t labels = labels_of(stacker, task, task->owner_mem_addr);

	for (struct tk_reader r = tk_buffer_reader(&stacker->own_labels); tk_reader_left(&r);) {
		uint32_t key = tk_profile_string(profile, tk_read_string(&r));
		uint32_t value = tk_profile_string(profile, tk_read_string(&r));

		labels = key ? tk_profile_relabel(profile, labels, key, value) : labels;
	}
	return labels;
}

static uint32_t with_wait(struct tk_profile *profile, uint32_t labels, enum tk_state state,
                          const struct tk_wait *wait)
{
	enum tk_reason usual = state == TK_STATE_RUNNABLE  ? TK_REASON_CPU
	                       : state == TK_STATE_BLOCKED ? TK_REASON_OTHER
	                                                   : TK_REASON_NONE;
	char lock[24] = "";

	if (!usual && !wait->lock_mem_addr)
		return labels;
	if (wait->lock_mem_addr)
		snprintf(lock, sizeof(lock), "%#" PRIx64, wait->lock_mem_addr);
	return tk_profile_label_wait(profile, labels, wait->reason ?: usual, wait->on, lock);
}

/* With the lock held, and stacker->merged filled. */
static struct tk_kept_snapshot own_stack(struct tk_stacker *stacker, struct tk_task *task,
                                         const struct tk_event *event)
{
	struct tk_profile *profile = stacker->live->profile;

	/* Those are about time. */
	if (stacker->merged.warning && !event->sample.allocation.objects)
		tk_profile_warn(profile, stacker->merged.warning);
	take_runtime_name(profile, task, stacker->merged.thread_name);
	struct tk_kept_snapshot own = { event->sample.id, tk_stacker_add_stack(stacker, task, event, 0),
		                            own_labels(stacker, task) };
	struct tk_wait wait = event->sample.wait;

	if (event->sample.state == TK_STATE_BLOCKED && event->sample.vm.runtime &&
	    event->sample.vm.runtime->explain_wait)
		tk_known_waits_apply(&stacker->known_waits, &stacker->merged, &wait);
	own.wait_labels = with_wait(profile, own.labels, event->sample.state, &wait);
	keep(task, own, event->sample.forgets_id);
	return own;
}

/* With the lock held. */
static struct tk_kept_snapshot earlier_stack(struct tk_stacker *stacker, const struct tk_task *task,
                                             const struct tk_earlier_stack *earlier)
{
	const struct tk_kept_snapshot *kept = find_kept(task, earlier->id);
	const struct tk_kept_snapshot *other =
		earlier->same_as_id ? find_kept(task, earlier->same_as_id) : kept;

	if (kept && other && kept->stack == other->stack)
		return *kept;
	uint32_t root = tk_locate_stop(&stacker->locator, earlier->otherwise);
	return (struct tk_kept_snapshot){ .stack = tk_profile_intern(stacker->live->profile, stacks,
		                                                         .location = root) };
}

/* With the lock held. */
static uint32_t named_stack(struct tk_stacker *stacker, const struct tk_named_stack *named)
{
	struct tk_profile *profile = stacker->live->profile;
	size_t end = named->first_id ? named->first_id + named->frame_count : 0;
	uint32_t stack = named->caller_id < stacker->named_stacks.len
	                     ? stacker->named_stacks.at[named->caller_id]
	                     : 0;

	if (end > stacker->named_stacks.len && !tk_vec_resize(&stacker->named_stacks, end))
		return tk_profile_checked(profile, 0);
	if (named->caller_id && !stack)
		stack = tk_profile_intern(profile, stacks,
		                          .location = tk_locate_stop(&stacker->locator, TK_STOP_LOST));
	for (size_t i = 0; i < named->frame_count; i++) {
		uint32_t location = tk_locate_named(&stacker->locator, named, &named->frames[i]);

		stack = tk_profile_intern(profile, stacks, .caller = stack, .location = location);
		if (named->first_id)
			stacker->named_stacks.at[named->first_id + i] = stack;
	}
	return stack;
}

/* The kernel's thread may carry another of the runtime's by now, whose name it must keep. */
static uint32_t named_thread_row(const struct tk_stacker *stacker, struct tk_task *task,
                                 const struct tk_named_stack *named)
{
	struct tk_task copy;

	if (task->owner_mem_addr && task->owner_mem_addr != named->owner_mem_addr) {
		copy = *task;
		task = &copy;
	}
	take_runtime_name(stacker->live->profile, task, named->thread_name);
	return thread_row(stacker, task);
}

static void apply_named_sample(struct tk_stacker *stacker, struct tk_task *task,
                               const struct tk_event *event)
{
	const struct tk_sample_event *sample = &event->sample;
	const struct tk_named_stack *named = sample->named;
	struct tk_profile *profile = tk_live_profile_lock(stacker->live);
	uint32_t stack = named_stack(stacker, named);
	uint32_t thread = named_thread_row(stacker, task, named);
	uint32_t labels = labels_of(stacker, task, named->owner_mem_addr);

	if (*named->label_key) {
		uint32_t key = tk_profile_string(profile, named->label_key);

		labels = tk_profile_relabel(profile, labels, key,
		                            tk_profile_string(profile, named->label_value));
	}
	tk_profile_append(profile, samples, since_start(stacker, sample->since_ns ?: event->time_ns),
	                  sample->weight, sample->ticks, thread, stack, labels, sample->metric,
	                  sample->state, .duration_ns = sample->duration_ns);
	stacker->live->ticks += sample->ticks;
	tk_live_profile_unlock(stacker->live);
}

static void apply_sample(struct tk_stacker *stacker, struct tk_task *task,
                         const struct tk_event *event)
{
	const struct tk_sample_event *sample = &event->sample;
	bool has_snapshot = tk_sample_has_snapshot(event);
	bool is_unwound = !has_snapshot || tk_stacker_unwind(stacker, task->process, event);

	if (has_snapshot && sample->snapshot.is_kernels_copy)
		tk_stacker_review_copy(stacker, task->process, event);
	struct tk_profile *profile = tk_live_profile_lock(stacker->live);
	struct tk_kept_snapshot found = has_snapshot ? own_stack(stacker, task, event)
	                                             : earlier_stack(stacker, task, &sample->earlier);
	uint64_t time_ns = since_start(stacker, sample->since_ns ?: event->time_ns);
	uint32_t thread = sample->ticks ? thread_row(stacker, task) : 0;
	/* A sleep was explained as it was copied. */
	uint32_t labels = has_snapshot || (sample->state == TK_STATE_BLOCKED && found.id)
	                      ? found.wait_labels
	                      : with_wait(profile, found.labels, sample->state, &sample->wait);
	uint32_t waker = sample->woken_ns && sample->woken_ns == task->woken_ns ? task->waker : 0;

	profile->failed |= !is_unwound;
	if (sample->is_unfinished) {
		tk_profile_append(profile, sleeps, time_ns, sample->weight, thread, found.stack, labels);
	} else if (sample->ticks) {
		tk_profile_append(profile, samples, time_ns, sample->weight, sample->ticks, thread,
		                  found.stack, labels, sample->metric, sample->state, waker,
		                  sample->duration_ns);
		if (profile->metrics.at[sample->metric].kind != TK_METRIC_BLOCKING)
			stacker->live->ticks += sample->ticks;
	}
	tk_live_profile_unlock(stacker->live);
}

static void apply_allocation(struct tk_stacker *stacker, struct tk_task *task,
                             const struct tk_event *event)
{
	const struct tk_sample_event *sample = &event->sample;
	bool has_snapshot = tk_sample_has_snapshot(event);
	bool is_unwound = !has_snapshot || tk_stacker_unwind(stacker, task->process, event);

	if (has_snapshot)
		tk_stacker_trim_allocator(stacker, event);
	struct tk_profile *profile = tk_live_profile_lock(stacker->live);
	struct tk_kept_snapshot found = has_snapshot ? own_stack(stacker, task, event)
	                                             : earlier_stack(stacker, task, &sample->earlier);
	struct tk_block_key key = { 0, thread_row(stacker, task), found.stack, found.labels };

	if (sample->allocation.class_name) {
		uint32_t class = tk_profile_string(profile, TK_LABEL_CLASS);

		key.labels = tk_profile_relabel(profile, key.labels, class,
		                                tk_profile_string(profile, sample->allocation.class_name));
	}
	profile->failed |= !is_unwound;
	stacker->live->ticks += sample->allocation.flags & TK_BLOCK_IS_ONLY_HELD ? 0 : sample->ticks;
	tk_live_profile_unlock(stacker->live);
	tk_heaps_allocate(&stacker->heaps, event, key);
}

/* The wait's own sample comes next, once its thread is back on a CPU. */
static void apply_waker(struct tk_stacker *stacker, struct tk_task *task,
                        const struct tk_event *event)
{
	const struct tk_sample_event *sample = &event->sample;
	struct tk_task *woken =
		tk_map_get_pointer(&stacker->tasks.threads, (uint64_t)sample->woken_tid);

	if (!woken || !tk_stacker_unwind(stacker, task->process, event))
		return;
	struct tk_profile *profile = tk_live_profile_lock(stacker->live);
	const char *own_name =
		*stacker->merged.thread_name ? stacker->merged.thread_name : tk_task_name(task);
	uint32_t root = *sample->waker_name
	                    ? tk_profile_waker_root(profile, sample->waker_name, 0)
	                    : tk_profile_waker_root(profile, own_name, (uint32_t)task->tid);

	woken->waker = tk_stacker_add_stack(stacker, task, event, root);
	woken->woken_ns = event->time_ns;
	tk_live_profile_unlock(stacker->live);
}

static void apply_label(struct tk_stacker *stacker, struct tk_task *task,
                        const struct tk_note *note)
{
	struct tk_profile *profile = tk_live_profile_lock(stacker->live);
	uint32_t key = tk_profile_string(profile, note->name);
	uint32_t labels = tk_profile_relabel(profile, labels_of(stacker, task, note->owner_mem_addr),
	                                     key, tk_profile_string(profile, note->value));

	if (!note->owner_mem_addr)
		task->labels = labels;
	else if (labels)
		tk_map_put(&stacker->labels, note->owner_mem_addr, labels);
	else
		tk_map_remove(&stacker->labels, note->owner_mem_addr);
	tk_live_profile_unlock(stacker->live);
}

static void apply_mark(struct tk_stacker *stacker, struct tk_task *task,
                       const struct tk_event *event)
{
	const struct tk_note *note = &event->note;
	struct tk_profile *profile = tk_live_profile_lock(stacker->live);
	uint64_t time_ns = since_start(stacker, note->since_ns);
	struct tk_marker marker = { time_ns, since_start(stacker, event->time_ns) - time_ns,
		                        thread_row(stacker, task),
		                        .labels = labels_of(stacker, task, note->owner_mem_addr) };

	tk_profile_add_marker(profile, marker, note->name, note->value);
	tk_live_profile_unlock(stacker->live);
}

/* It also notes whose the kernel's thread is now. */
static bool is_wanted(const struct tk_stacker *stacker, struct tk_task *task,
                      const struct tk_event *event)
{
	const struct tk_span *managed = &event->sample.snapshot.managed;
	const tk_mem_addrs *owners = stacker->only_owners;

	if (event->type == TK_EVENT_SAMPLE && managed->len >= sizeof(struct tk_vm_thread))
		task->owner_mem_addr = ((const struct tk_vm_thread *)managed->bytes)->mem_addr;
	uint64_t owner =
		event->type == TK_EVENT_MARK ? event->note.owner_mem_addr : task->owner_mem_addr;
	for (size_t i = 0; owners && i < owners->len; i++) {
		if (owners->at[i] == owner)
			return true;
	}
	return !(owners && owners->len) && (!stacker->only_threads || !stacker->only_threads->len ||
	                                    tk_pids_has(stacker->only_threads, event->tid));
}

void tk_stacker_apply(struct tk_stacker *stacker, const struct tk_event *event)
{
	if (event->type == TK_EVENT_WARNING) {
		tk_profile_warn(tk_live_profile_lock(stacker->live), (const char *)event->extra);
		tk_live_profile_unlock(stacker->live);
		return;
	}
	if (event->type == TK_EVENT_HEAP) {
		tk_heaps_change(&stacker->heaps, event);
		return;
	}
	struct tk_task *task = tk_tasks_apply(&stacker->tasks, event);
	if (event->type == TK_EVENT_FORK)
		tk_heaps_fork(&stacker->heaps, event->pid, event->parent.pid, event->time_ns);
	if (task && (event->type == TK_EVENT_EXEC ||
	             (event->type == TK_EVENT_EXIT && !task->process->live_count)))
		tk_heaps_end_program(&stacker->heaps, event->pid, event->time_ns,
		                     event->type == TK_EVENT_EXEC);
	if (task && event->type == TK_EVENT_MAP && tk_is_jitdump(event->map.region.path) &&
	    tk_stacker_jit_of(stacker, task->process))
		tk_jit_add_dump(task->process->jit, event->map.region.path);
	if (event->type == TK_EVENT_MAP)
		tk_module_release(event->map.module);
	else if (task && event->type == TK_EVENT_LABEL)
		apply_label(stacker, task, &event->note);
	else if (task && event->type == TK_EVENT_SAMPLE && event->sample.named)
		apply_named_sample(stacker, task, event);
	else if (task && event->type == TK_EVENT_SAMPLE && event->sample.woken_tid)
		apply_waker(stacker, task, event);
	else if (!task || !is_wanted(stacker, task, event))
		return;
	else if (event->type == TK_EVENT_SAMPLE && event->sample.allocation.objects)
		apply_allocation(stacker, task, event);
	else if (event->type == TK_EVENT_SAMPLE)
		apply_sample(stacker, task, event);
	else if (event->type == TK_EVENT_MARK)
		apply_mark(stacker, task, event);
}

void tk_stacker_finish(struct tk_stacker *stacker)
{
	if (stacker->heaps.live)
		tk_heaps_cut(&stacker->heaps, NULL);
	tk_tasks_clear(&stacker->tasks);
}
