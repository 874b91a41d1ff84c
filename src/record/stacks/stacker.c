#include "record/stacks/stacker.h"

#include "process/modules.h"
#include "profile/labels.h"

/* A sample says which snapshot to forget, but the queue may drop that sample. */
#define MOST_KEPT_SNAPSHOTS 16

/* Builds a stack from its root. Most of it is usually the thread's previous stack. */
struct path {
	struct tk_profile *profile;
	struct tk_task *task;
	size_t depth;
	uint32_t stack;
};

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
	tk_map_clear(&stacker->labels);
	tk_vec_clear(&stacker->named_stacks);
}

static void descend(struct path *path, uint32_t location)
{
	struct tk_task *task = path->task;

	if (path->depth < task->last_stack.len &&
	    task->last_stack.at[path->depth].location == location) {
		path->stack = task->last_stack.at[path->depth++].stack;
		return;
	}
	path->stack =
		tk_profile_intern(path->profile, stacks, .caller = path->stack, .location = location);
	task->last_stack.len = path->depth;
	if (tk_vec_push(&task->last_stack, (struct tk_path_step){ location, path->stack }))
		path->depth++;
	else
		path->profile->failed = true;
}

static void descend_kernel(struct tk_stacker *stacker, struct path *path,
                           const struct tk_addresses *kernel)
{
	uint64_t base = stacker->live->kernel_base_mem_addr;

	if (!base) {
		descend(path, tk_profile_label_location(path->profile, "[kernel]", TK_KIND_KERNEL,
		                                        TK_FUNCTION_UNNAMED));
		return;
	}
	/* All but the first are return addresses. */
	for (size_t i = kernel->len; i--;)
		descend(path, tk_locate_kernel(&stacker->locator, kernel->at[i] - base - (i > 0)));
}

/* Its lines read "[<0>] NAME+0xOFFSET/0xSIZE", innermost first. */
static void descend_kernel_text(struct path *path, const char *text)
{
	for (size_t len = strlen(text); len;) {
		const char *before = memrchr(text, '\n', len - 1);
		const char *line = before ? before + 1 : text;
		const char *start = line + strcspn(line, " \n");
		char name[128];

		start += *start == ' ';
		snprintf(name, sizeof(name), "%.*s", (int)strcspn(start, "+\n"), start);
		if (*name && strncmp(name, "0x", 2) != 0)
			descend(path, tk_profile_label_location(path->profile, name, TK_KIND_KERNEL, 0));
		len = (size_t)(line - text);
	}
}

static uint32_t locate_native(struct tk_stacker *stacker, struct tk_process *process,
                              const struct tk_merged_frame *frame, uint64_t time_ns)
{
	if (frame->site == TK_SITE_ANONYMOUS && frame->mem_addr && process->jit)
		return tk_jit_locate(process->jit, frame->mem_addr, time_ns);
	return tk_locate_site(&stacker->locator, &stacker->unwinder.sites, frame->site);
}

static uint32_t add_stack(struct tk_stacker *stacker, struct tk_task *task,
                          const struct tk_event *event)
{
	const struct tk_snapshot *snapshot = &event->sample.snapshot;
	const struct tk_runtime *runtime = event->sample.vm.runtime;
	const struct tk_merged *merged = &stacker->merged;
	struct tk_locator *locator = &stacker->locator;
	struct path path = { stacker->live->profile, .task = task };

	if (merged->stop != TK_STOP_COMPLETE)
		descend(&path, tk_locate_stop(locator, merged->stop));
	for (size_t i = 0, outer = 0; i < merged->frames.len; i++) {
		const struct tk_merged_frame *frame = &merged->frames.at[i];

		if (!frame->routine) {
			descend(&path, locate_native(stacker, task->process, frame, event->time_ns));
			continue;
		}
		outer = tk_locator_frame(locator, runtime, frame, frame->is_inlined ? (uint32_t)outer : 0);
		if (i + 1 == merged->frames.len || !frame[1].is_inlined)
			descend(&path, tk_locate_frame(locator, (uint32_t)outer));
	}
	if (snapshot->kernel.len)
		descend_kernel(stacker, &path, &snapshot->kernel);
	if (event->sample.kernel_text)
		descend_kernel_text(&path, event->sample.kernel_text);
	return path.stack;
}

/* NULL if the sample has no runtime, or memory runs out. */
static void *runtime_state(struct tk_stacker *stacker, struct tk_process *process,
                           const struct tk_vm *vm)
{
	struct tk_remote remote = tk_remote_of(process->pid);
	size_t i = 0;

	if (!vm->runtime)
		return NULL;
	while (i < process->runtimes.len && process->runtimes.at[i].vm.runtime != vm->runtime)
		i++;
	if (i == process->runtimes.len && !tk_vec_resize(&process->runtimes, i + 1))
		return NULL;
	struct tk_runtime_state *known = &process->runtimes.at[i];
	if (known->state &&
	    (known->vm.recipe.vm_mem_addr != vm->recipe.vm_mem_addr || known->vm.module != vm->module))
		vm->runtime->close(tk_move(known->state));
	if (!known->state)
		*known = (struct tk_runtime_state){ *vm, vm->runtime->open(vm, &remote, &stacker->cache) };
	return known->state;
}

/* For generated code that is no known runtime's. */
struct jit_guide {
	struct tk_guide base;
	struct tk_stacker *stacker;
	struct tk_process *process;
	uint64_t time_ns;
};

static struct tk_jit *jit_of(struct tk_stacker *stacker, struct tk_process *process)
{
	if (!process->jit && stacker->jit_files.open)
		process->jit = tk_jit_new_recorded(stacker->live, process->pid, stacker->jit_files);
	else if (!process->jit)
		process->jit = tk_jit_new(stacker->live, process->pid);
	return process->jit;
}

static enum tk_stop leave_generated_code(struct tk_guide *base, struct tk_walk *walk,
                                         const struct tk_cursor *frame, struct tk_cursor *caller)
{
	const struct jit_guide *guide = (const struct jit_guide *)base;
	struct tk_jit *jit = jit_of(guide->stacker, guide->process);

	return jit && tk_jit_leave(jit, walk, frame, caller, guide->time_ns) ? TK_STOP_NONE
	                                                                     : TK_STOP_UNKNOWN_CODE;
}

/* Fills stacker->merged. False when memory runs out. */
static bool unwind(struct tk_stacker *stacker, struct tk_process *process,
                   const struct tk_event *event)
{
	struct tk_vm_sample sample = { &stacker->unwinder, &process->space, &event->sample.snapshot,
		                           event->time_ns,     event->tid,      &event->sample.vm };
	void *state = runtime_state(stacker, process, &event->sample.vm);
	struct tk_merged *merged = &stacker->merged;

	merged->frames.len = 0;
	merged->thread_name = "";
	merged->warning = NULL;
	if (state)
		return event->sample.vm.runtime->unwind(state, &sample, merged);
	struct jit_guide guide = {
		{ .leave_generated_code = leave_generated_code }, stacker, process, event->time_ns
	};
	merged->stop = tk_unwind(sample.unwinder, sample.space, sample.snapshot, &guide.base);
	for (size_t i = stacker->unwinder.frames.len; i--;) {
		const struct tk_unwound *frame = &stacker->unwinder.frames.at[i];

		if (frame->site == TK_SITE_ANONYMOUS && sample.snapshot->is_chain_only)
			jit_of(stacker, process);
		/* All but the first are return addresses. */
		if (!tk_vec_push(&merged->frames,
		                 (struct tk_merged_frame){ .site = frame->site,
		                                           .mem_addr = frame->mem_addr - (i > 0) }))
			return false;
	}
	return true;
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

static uint32_t thread_row(const struct tk_stacker *stacker, struct tk_task *task)
{
	struct tk_profile *profile = stacker->live->profile;
	struct tk_process *process = task->process;

	if (!process->program_row)
		process->program_row = tk_profile_intern(
			profile, programs, .start_ns = since_start(stacker, process->start_ns),
			.pid = (uint32_t)process->pid, .execs = process->execs,
			.name = tk_profile_string(profile, process->name),
			.labels = tk_live_profile_program_labels(stacker->live, process->container,
		                                             process->unit, process->name));
	if (!task->thread_row)
		task->thread_row =
			tk_profile_intern(profile, threads, .program = process->program_row,
		                      .tid = (uint32_t)TK_MAX(task->tid, 0),
		                      .name = task->runtime_name ?: tk_profile_string(profile, task->name));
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
	struct tk_kept_snapshot *old = find_kept(task, forgets_id)
	                                   ?: task->kept.len == MOST_KEPT_SNAPSHOTS ? task->kept.at
	                                                                            : NULL;

	if (old)
		memmove(old, old + 1, (size_t)(task->kept.at + --task->kept.len - old) * sizeof(*old));
	if (snapshot.id)
		(void)tk_vec_push(&task->kept, snapshot);
}

/* With the lock held, and stacker->merged filled. */
static struct tk_kept_snapshot own_stack(struct tk_stacker *stacker, struct tk_task *task,
                                         const struct tk_event *event)
{
	struct tk_profile *profile = stacker->live->profile;

	if (stacker->merged.warning)
		tk_profile_warn(profile, stacker->merged.warning);
	take_runtime_name(profile, task, stacker->merged.thread_name);
	struct tk_kept_snapshot own = { event->sample.id, add_stack(stacker, task, event),
		                            labels_of(stacker, task, task->owner_mem_addr) };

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
	                  sample->state, sample->duration_ns);
	stacker->live->ticks += sample->ticks;
	tk_live_profile_unlock(stacker->live);
}

static void apply_sample(struct tk_stacker *stacker, struct tk_task *task,
                         const struct tk_event *event)
{
	const struct tk_sample_event *sample = &event->sample;
	bool has_snapshot = tk_sample_has_snapshot(event);
	bool is_unwound = !has_snapshot || unwind(stacker, task->process, event);
	struct tk_profile *profile = tk_live_profile_lock(stacker->live);
	struct tk_kept_snapshot found = has_snapshot ? own_stack(stacker, task, event)
	                                             : earlier_stack(stacker, task, &sample->earlier);
	uint64_t time_ns = since_start(stacker, sample->since_ns ?: event->time_ns);
	uint32_t thread = sample->ticks ? thread_row(stacker, task) : 0;

	profile->failed |= !is_unwound;
	if (sample->is_unfinished) {
		tk_profile_append(profile, sleeps, time_ns, sample->weight, thread, found.stack);
	} else if (sample->ticks) {
		tk_profile_append(profile, samples, time_ns, sample->weight, sample->ticks, thread,
		                  found.stack, found.labels, sample->metric, sample->state,
		                  sample->duration_ns);
		stacker->live->ticks += sample->ticks;
	}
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
	struct tk_task *task = tk_tasks_apply(&stacker->tasks, event);
	if (task && event->type == TK_EVENT_MAP && tk_is_jitdump(event->map.region.path) &&
	    jit_of(stacker, task->process))
		tk_jit_add_dump(task->process->jit, event->map.region.path);
	if (event->type == TK_EVENT_MAP)
		tk_module_release(event->map.module);
	else if (task && event->type == TK_EVENT_LABEL)
		apply_label(stacker, task, &event->note);
	else if (task && event->type == TK_EVENT_SAMPLE && event->sample.named)
		apply_named_sample(stacker, task, event);
	else if (!task || !is_wanted(stacker, task, event))
		return;
	else if (event->type == TK_EVENT_SAMPLE)
		apply_sample(stacker, task, event);
	else if (event->type == TK_EVENT_MARK)
		apply_mark(stacker, task, event);
}

void tk_stacker_finish(struct tk_stacker *stacker)
{
	tk_tasks_clear(&stacker->tasks);
}
