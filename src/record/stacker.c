#include "record/stacker.h"

#include "profile/states.h"

/* Builds a stack from its root. Most of it is usually the thread's previous stack. */
struct path {
	struct tk_profile *profile;
	struct tk_task *task;
	size_t depth;
	uint32_t stack;
};

bool tk_stacker_init(struct tk_stacker *stacker)
{
	return tk_unwinder_init(&stacker->unwinder, tk_arch_host());
}

void tk_stacker_clear(struct tk_stacker *stacker)
{
	tk_tasks_clear(&stacker->tasks);
	tk_unwinder_clear(&stacker->unwinder);
	tk_vec_clear(&stacker->site_locations);
	tk_map_clear(&stacker->module_binaries);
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

/* Never interned: two files can have one path and no build-id. */
static uint32_t add_binary(struct tk_ledger *ledger, struct tk_module *module, const char *path,
                           enum tk_kind kind)
{
	struct tk_profile *profile = ledger->profile;
	uint32_t id = (uint32_t)profile->binaries.len;
	uint32_t path_id = tk_profile_string(profile, path);
	uint32_t build_id =
		tk_profile_string(profile, module && module->elf ? module->elf->build_id : "");

	if (!tk_vec_resize(&ledger->modules, id + 1))
		return tk_profile_checked(profile, 0);
	ledger->modules.at[id] = module;
	tk_profile_append(profile, binaries, .path = path_id, .build_id = build_id, .kind = kind);
	return profile->binaries.len > id ? id : 0;
}

static uint32_t binary_of(struct tk_stacker *stacker, struct tk_module *module)
{
	uint32_t id = (uint32_t)tk_map_get(&stacker->module_binaries, module->id);

	if (!id && (id = add_binary(stacker->ledger, module, module->path, TK_KIND_NATIVE)))
		tk_map_put(&stacker->module_binaries, module->id, id);
	return id;
}

static uint32_t site_location(struct tk_stacker *stacker, uint32_t id)
{
	struct tk_profile *profile = stacker->ledger->profile;
	const struct tk_site *site = &stacker->unwinder.sites.list.at[id];
	uint32_t *location = &stacker->site_locations.at[id];

	if (*location)
		return *location;
	if (!site->module)
		return *location =
		           tk_profile_label_location(profile, "[jit]", TK_KIND_JIT, TK_FUNCTION_UNNAMED);
	size_t count = profile->locations.len;
	*location = tk_profile_intern(profile, locations, .elf_addr = site->elf_addr,
	                              .binary = binary_of(stacker, site->module));
	if (profile->locations.len > count)
		tk_module_hold(site->module); /* until it is named */
	return *location;
}

static uint32_t stop_location(struct tk_stacker *stacker, enum tk_stop stop)
{
	enum tk_kind kind = stop == TK_STOP_NO_USER_STACK ? TK_KIND_NO_USER_STACK : TK_KIND_INCOMPLETE;
	uint32_t *location = &stacker->stop_locations[stop];

	if (!*location)
		*location =
			tk_profile_label_location(stacker->ledger->profile, tk_stop_label(stop), kind, 0);
	return *location;
}

static void descend_kernel(struct tk_stacker *stacker, struct path *path,
                           const struct tk_addresses *kernel)
{
	uint64_t base = stacker->ledger->kernel_base_mem_addr;

	if (!base) {
		descend(path, tk_profile_label_location(path->profile, "[kernel]", TK_KIND_KERNEL,
		                                        TK_FUNCTION_UNNAMED));
		return;
	}
	if (!stacker->kernel_binary)
		stacker->kernel_binary = add_binary(stacker->ledger, NULL, "[kernel]", TK_KIND_KERNEL);
	for (size_t i = kernel->len; i--;) {
		/* All but the first are return addresses. */
		uint64_t offset = kernel->at[i] - base - (i > 0);

		descend(path, tk_profile_intern(path->profile, locations, .elf_addr = offset,
		                                .binary = stacker->kernel_binary));
	}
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

static uint32_t add_stack(struct tk_stacker *stacker, struct tk_task *task, enum tk_stop stop,
                          const struct tk_event *event)
{
	const struct tk_snapshot *snapshot = &event->sample.snapshot;
	const struct tk_unwinder *unwinder = &stacker->unwinder;
	struct path path = { stacker->ledger->profile, .task = task };

	if (!tk_vec_resize(&stacker->site_locations, unwinder->sites.list.len))
		return tk_profile_checked(path.profile, 0);
	if (stop != TK_STOP_COMPLETE)
		descend(&path, stop_location(stacker, stop));
	for (size_t i = unwinder->frames.len; i--;)
		descend(&path, site_location(stacker, unwinder->frames.at[i].site));
	if (snapshot->kernel.len)
		descend_kernel(stacker, &path, &snapshot->kernel);
	if (event->sample.kernel_text)
		descend_kernel_text(&path, event->sample.kernel_text);
	return path.stack;
}

static uint64_t since_start(const struct tk_stacker *stacker, uint64_t time_ns)
{
	return time_ns - TK_MIN(time_ns, stacker->start_ns);
}

static uint32_t container_label(struct tk_profile *profile, const char *container)
{
	if (!container || !*container)
		return 0;
	uint32_t key = tk_profile_string(profile, TK_LABEL_CONTAINER);
	return tk_profile_intern(profile, labels, .key = key,
	                         .value = tk_profile_string(profile, container));
}

static uint32_t thread_row(const struct tk_stacker *stacker, struct tk_task *task)
{
	struct tk_profile *profile = stacker->ledger->profile;
	struct tk_process *process = task->process;

	if (!process->program_row)
		process->program_row = tk_profile_intern(
			profile, programs, .start_ns = since_start(stacker, process->start_ns),
			.pid = (uint32_t)process->pid, .execs = process->execs,
			.name = tk_profile_string(profile, process->name),
			.labels = container_label(profile, process->container));
	if (!task->thread_row)
		task->thread_row = tk_profile_intern(profile, threads, .program = process->program_row,
		                                     .tid = (uint32_t)task->tid,
		                                     .name = tk_profile_string(profile, task->name));
	return task->thread_row;
}

/* Fills in the thread and the metric, and makes the time relative. */
static void add_sample(struct tk_stacker *stacker, struct tk_task *task, struct tk_sample sample)
{
	struct tk_profile *profile = stacker->ledger->profile;

	if (!sample.ticks || !tk_mode_has(stacker->mode, sample.state))
		return;
	sample.time_ns = since_start(stacker, sample.time_ns);
	sample.thread = thread_row(stacker, task);
	sample.metric = stacker->metric;
	profile->failed = profile->failed || !tk_vec_push(&profile->samples, sample);
	stacker->ledger->ticks += sample.ticks;
}

static void apply_sample(struct tk_stacker *stacker, struct tk_task *task,
                         const struct tk_event *event)
{
	enum tk_stop stop =
		tk_unwind(&stacker->unwinder, &task->process->space, &event->sample.snapshot);

	tk_ledger_lock(stacker->ledger);
	uint32_t stack = task->latest_stack = add_stack(stacker, task, stop, event);
	add_sample(stacker, task,
	           (struct tk_sample){ event->time_ns, task->early_weight, task->early_ticks,
	                               .stack = stack, .state = TK_STATE_RUNNABLE });
	task->early_weight = task->early_ticks = 0;
	if (event->sample.state == TK_STATE_BLOCKED)
		task->sleep_stack = stack;
	else
		add_sample(stacker, task,
		           (struct tk_sample){ event->time_ns, event->sample.weight, event->sample.ticks,
		                               .stack = stack, .state = event->sample.state });
	tk_ledger_unlock(stacker->ledger);
}

static void apply_wait(struct tk_stacker *stacker, struct tk_task *task,
                       const struct tk_event *event)
{
	uint32_t stack = event->wait.state == TK_STATE_BLOCKED ? task->sleep_stack : task->latest_stack;

	if (!stack && event->wait.state == TK_STATE_RUNNABLE) {
		task->early_ticks += event->wait.ticks;
		task->early_weight += event->wait.weight;
		return;
	}
	struct tk_profile *profile = tk_ledger_lock(stacker->ledger);
	stack = stack
	            ?: tk_profile_intern(profile, stacks,
	                                 .location = stop_location(stacker, TK_STOP_NOT_COPIED));
	if (!event->wait.ticks) {
		uint32_t thread = thread_row(stacker, task);

		tk_profile_append(profile, sleeps, since_start(stacker, event->wait.since_ns),
		                  stacker->period_ns, thread, stack);
	}
	add_sample(stacker, task,
	           (struct tk_sample){ event->wait.since_ns, event->wait.weight, event->wait.ticks,
	                               .stack = stack, .state = event->wait.state });
	tk_ledger_unlock(stacker->ledger);
}

void tk_stacker_apply(struct tk_stacker *stacker, const struct tk_event *event)
{
	if (event->type == TK_EVENT_WARNING) {
		tk_profile_warn(tk_ledger_lock(stacker->ledger), (const char *)event->extra);
		tk_ledger_unlock(stacker->ledger);
		return;
	}
	struct tk_task *task = tk_tasks_apply(&stacker->tasks, event);
	if (event->type == TK_EVENT_MAP)
		tk_module_release(event->map.module);
	else if (task && event->type == TK_EVENT_SAMPLE)
		apply_sample(stacker, task, event);
	else if (task && event->type == TK_EVENT_WAIT)
		apply_wait(stacker, task, event);
}
