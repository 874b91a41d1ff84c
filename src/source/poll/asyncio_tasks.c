/* asyncio's tasks that are suspended. They have only Python frames. */
#include "runtime/python/tasks.h"
#include "runtime/vm_frames.h"
#include "source/poll/coroutines.h"

static size_t list(void *state, const struct tk_process_vm *process_vm)
{
	struct tk_python_tasks *tasks = state;

	tk_python_list_tasks(tasks, &process_vm->vm, &process_vm->remote);
	return tasks->list.len;
}

static struct tk_event *look_at(void *state, struct tk_vms *vms,
                                const struct tk_process_vm *process_vm, size_t index)
{
	void *space = tk_vms_copy_space(vms, &tk_runtime_python);
	struct tk_span copy =
		space ? tk_python_copy_task(state, index, space, &process_vm->vm, &process_vm->remote)
			  : (struct tk_span){ 0 };
	struct tk_sample_builder builder;

	if (!copy.len ||
	    !tk_sample_begin(&builder, &(struct tk_sample_room){ .managed_bytes = copy.len }, NULL,
	                     NULL))
		return NULL;
	tk_sample_add_managed(&builder, copy.bytes, copy.len);
	builder.event->sample.state = TK_STATE_BLOCKED;
	tk_wait_set(&builder.event->sample.wait, TK_REASON_IDLE, "future");
	return builder.event;
}

static void clear(void *state)
{
	tk_python_tasks_clear(state);
}

const struct tk_coroutine_ops tk_asyncio_tasks = {
	&tk_runtime_python, "asyncio tasks", sizeof(struct tk_python_tasks), list, look_at, clear,
};
