#include "record/stacks/tasks.h"

#include "base/clock.h"
#include "process/mapped.h"

/* A thread is sampled on its way out, after its exit is reported. */
#define LINGER_NS (5 * TK_SECOND)

static void forget_program(struct tk_process *process)
{
	for (size_t i = 0; i < process->runtimes.len; i++) {
		const struct tk_runtime_state *runtime = &process->runtimes.at[i];

		if (runtime->state)
			runtime->vm.runtime->close(runtime->state);
	}
	tk_vec_clear(&process->runtimes);
	tk_jit_free(tk_move(process->jit));
	tk_space_clear(&process->space);
	tk_ancestry_clear(&process->ancestry);
	process->copies = (struct tk_copy_counts){ 0 };
}

static void release_process(struct tk_tasks *tasks, struct tk_process *process)
{
	if (process->thread_count && --process->thread_count)
		return;
	if (tk_map_get_pointer(&tasks->processes, (uint64_t)process->pid) == process)
		tk_map_remove(&tasks->processes, (uint64_t)process->pid);
	forget_program(process);
	free(process);
}

static void free_task(struct tk_tasks *tasks, struct tk_task *task)
{
	if (!task)
		return;
	release_process(tasks, task->process);
	tk_vec_clear(&task->kept);
	tk_vec_clear(&task->last_stack);
	free(task);
}

void tk_tasks_clear(struct tk_tasks *tasks)
{
	for (size_t i = 0; i < tasks->threads.cap; i++)
		free_task(tasks, tk_map_pointer(tasks->threads.slots[i].value));
	tk_map_clear(&tasks->threads);
	tk_map_clear(&tasks->processes);
}

/* It replaces any other with that pid, and lives until its last thread is swept away. */
static struct tk_process *new_process(struct tk_tasks *tasks, const struct tk_event *event)
{
	struct tk_process *process = calloc(1, sizeof(*process));

	if (!process || !tk_map_put_pointer(&tasks->processes, (uint64_t)event->pid, process)) {
		free(process);
		return NULL;
	}
	process->pid = event->pid;
	process->start_ns = event->time_ns;
	return process;
}

static struct tk_task *new_task(struct tk_tasks *tasks, struct tk_process *process, pid_t tid,
                                const char *name)
{
	struct tk_task *replaced = tk_map_get_pointer(&tasks->threads, (uint64_t)tid);
	struct tk_task *task = calloc(1, sizeof(*task));

	process->thread_count++;
	if (!task || !tk_map_put_pointer(&tasks->threads, (uint64_t)tid, task)) {
		release_process(tasks, process);
		free(task);
		return NULL;
	}
	*task = (struct tk_task){ .tid = tid, .process = process, .execs = process->execs };
	memcpy(task->name, name, sizeof(task->name));
	process->live_count++;
	free_task(tasks, replaced);
	return task;
}

static struct tk_task *find_task(struct tk_tasks *tasks, const struct tk_event *event)
{
	struct tk_task *task = tk_map_get_pointer(&tasks->threads, (uint64_t)event->tid);
	struct tk_process *process = tk_map_get_pointer(&tasks->processes, (uint64_t)event->pid);

	if (task && task->process == process)
		return task;
	process = process ?: new_process(tasks, event);
	return process ? new_task(tasks, process, event->tid, process->name) : NULL;
}

static struct tk_task *apply_fork(struct tk_tasks *tasks, const struct tk_event *event)
{
	const struct tk_task *parent = tk_map_get_pointer(&tasks->threads, (uint64_t)event->parent.tid);
	struct tk_process *process = parent ? parent->process : NULL;

	if (!parent)
		return find_task(tasks, event);
	if (event->pid != process->pid) {
		if (!(process = new_process(tasks, event)))
			return NULL;
		memcpy(process->name, parent->name, sizeof(process->name));
		process->container = parent->process->container;
		process->unit = parent->process->unit;
		tk_space_copy(&process->space, &parent->process->space);
		tk_ancestry_extend(&process->ancestry, &parent->process->ancestry, parent->process->pid,
		                   parent->process->start_ns, event->time_ns);
	}
	return new_task(tasks, process, event->tid, parent->name);
}

static void rename_task(struct tk_task *task, const char *name)
{
	memcpy(task->name, name, sizeof(task->name));
	task->thread_row = 0;
	task->process->live_count += task->exit_ns != 0;
	task->exit_ns = 0;
	if (task->tid == task->process->pid)
		memcpy(task->process->name, name, sizeof(task->name));
}

static void apply_exec(struct tk_task *task, const struct tk_event *event)
{
	struct tk_process *process = task->process;

	forget_program(process);
	task->runtime_name = 0;
	process->start_ns = event->time_ns;
	process->program_row = 0;
	*process->title = '\0';
	task->execs = ++process->execs;
	rename_task(task, event->name);
	process->live_count = 1;
}

static void apply_title(struct tk_process *process, const struct tk_event *event)
{
	snprintf(process->title, sizeof(process->title), "%s", (const char *)event->extra);
	process->program_row = 0;
}

/* Its files are let go of at once, though the process is kept. */
static void apply_exit(struct tk_task *task, const struct tk_event *event)
{
	struct tk_process *process = task->process;

	if (!task->exit_ns && task->execs == process->execs && process->live_count &&
	    !--process->live_count)
		forget_program(process);
	task->exit_ns = event->time_ns;
}

static void apply_map(struct tk_process *process, const struct tk_event *event)
{
	const struct tk_region *region = &event->map.region;
	struct tk_module *module = event->map.module;

	tk_space_map(&process->space,
	             &(struct tk_mapping){ region->start_mem_addr, region->end_mem_addr,
	                                   tk_region_file_off(region, module ? module->elf : NULL),
	                                   module });
}

/* A thread that execs takes on the id of the process, and no exit is reported for its old one. */
static void sweep(struct tk_tasks *tasks, uint64_t now_ns)
{
	tk_auto(tk_vec_clear) tk_pids gone = { 0 };

	tasks->next_sweep_ns = now_ns + TK_SECOND;
	for (size_t i = 0; i < tasks->threads.cap; i++) {
		const struct tk_task *task = tk_map_pointer(tasks->threads.slots[i].value);

		if (task && (task->exit_ns ? task->exit_ns + LINGER_NS < now_ns
		                           : task->execs != task->process->execs))
			(void)tk_vec_push(&gone, task->tid);
	}
	for (size_t i = 0; i < gone.len; i++) {
		free_task(tasks, tk_map_get_pointer(&tasks->threads, (uint64_t)gone.at[i]));
		tk_map_remove(&tasks->threads, (uint64_t)gone.at[i]);
	}
}

struct tk_task *tk_tasks_apply(struct tk_tasks *tasks, const struct tk_event *event)
{
	if (event->time_ns >= tasks->next_sweep_ns)
		sweep(tasks, event->time_ns);
	if (event->type == TK_EVENT_FORK)
		return apply_fork(tasks, event);
	struct tk_task *task = find_task(tasks, event);
	if (!task)
		return NULL;
	if (event->container)
		task->process->container = event->container;
	if (event->unit)
		task->process->unit = event->unit;
	if (event->type == TK_EVENT_EXEC)
		apply_exec(task, event);
	else if (event->type == TK_EVENT_NAME)
		rename_task(task, event->name);
	else if (event->type == TK_EVENT_TITLE)
		apply_title(task->process, event);
	else if (event->type == TK_EVENT_EXIT)
		apply_exit(task, event);
	else if (event->type == TK_EVENT_FOUND)
		tk_space_unmap_files(&task->process->space);
	else if (event->type == TK_EVENT_MAP)
		apply_map(task->process, event);
	if (!tasks->are_long_gone)
		tk_space_review(&task->process->space, event->pid, event->time_ns);
	return task;
}
