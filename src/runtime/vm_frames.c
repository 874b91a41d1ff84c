#include "runtime/vm_frames.h"

#include "base/clock.h"

#define NAMING_NS (20 * TK_MS)

struct tk_recopy tk_recopy_after(struct tk_span copy)
{
	const struct tk_vm_thread *thread = (const void *)copy.bytes;

	return copy.len > sizeof(*thread) ? (struct tk_recopy){ tk_now_ns(), thread->gc_count }
	                                  : (struct tk_recopy){ 0 };
}

bool tk_recopy_is_due(const struct tk_process_vm *process_vm, struct tk_recopy *recopy)
{
	if (!recopy->copied_ns || tk_now_ns() - recopy->copied_ns < NAMING_NS)
		return false;
	recopy->copied_ns = 0;
	return tk_remote_word(&process_vm->remote, process_vm->vm.recipe.gc_count_mem_addr) !=
	       recopy->gc_count;
}

void tk_process_vm_list_threads(struct tk_process_vm *process_vm)
{
	const struct tk_runtime *runtime = process_vm->vm.runtime;
	tk_auto(tk_vec_clear) tk_mem_addrs threads = { 0 };
	struct tk_vm_status status;

	process_vm->threads.len = 0;
	runtime->list_threads(&process_vm->vm, &process_vm->remote, &threads);
	for (size_t i = 0; i < threads.len; i++) {
		if (runtime->inspect_thread(&process_vm->vm, &process_vm->remote, threads.at[i], &status))
			(void)tk_vec_push(&process_vm->threads, status);
	}
	process_vm->listed_ns = tk_now_ns();
}

void *tk_vms_copy_space(struct tk_vms *vms, const struct tk_runtime *runtime)
{
	vms->copy_space = vms->copy_space ?: calloc(1, tk_runtime_copy_space(NULL));
	return vms->copy_space ? (uint8_t *)vms->copy_space + tk_runtime_copy_space(runtime) : NULL;
}

static struct tk_span copy(struct tk_vms *vms, const struct tk_process_vm *process_vm,
                           struct tk_copy_request request)
{
	const struct tk_vm *vm = &process_vm->vm;
	void *space = tk_vms_copy_space(vms, vm->runtime);

	if (!space)
		return (struct tk_span){ 0 };
	return vm->runtime->copy_frames(space, &vm->recipe, &process_vm->remote, request);
}

struct tk_span tk_vms_copy_stopped(struct tk_vms *vms, const struct tk_process_vm *process_vm,
                                   uint64_t thread_pointer)
{
	return copy(vms, process_vm, (struct tk_copy_request){ .thread_pointer = thread_pointer });
}

struct tk_span tk_vms_copy_waiting(struct tk_vms *vms, const struct tk_process_vm *process_vm,
                                   const struct tk_vm_status *status)
{
	return copy(
		vms, process_vm,
		(struct tk_copy_request){ .context_mem_addr = status->context_mem_addr,
	                              .flags = status->waits_for_lock ? TK_VM_WAITS_FOR_LOCK : 0,
	                              .thread_pointer = status->thread_pointer });
}
