/* Lists a VM's threads and copies their frames, from outside its process. One thread at a time. */
#pragma once

#include "runtime/vms.h"

/* A copy of a waiting thread's frames stands for the whole wait. If a collection began before they
 * were named, some go without names, and a second copy then has them. */
struct tk_recopy {
	uint64_t copied_ns; /* 0 for no recopy */
	uint64_t gc_count;
};

struct tk_recopy tk_recopy_after(struct tk_span copy);
/* True, at most once, if there should be a second copy. */
bool tk_recopy_is_due(const struct tk_process_vm *process_vm, struct tk_recopy *recopy);

/* Refreshes process_vm->threads. */
void tk_process_vm_list_threads(struct tk_process_vm *process_vm);

/* For a runtime's copy_frames(). NULL when memory runs out. */
void *tk_vms_copy_space(struct tk_vms *vms, const struct tk_runtime *runtime);

/* Copies a stopped thread's frames. The copy is empty on failure, and valid until the next. */
struct tk_span tk_vms_copy_stopped(struct tk_vms *vms, const struct tk_process_vm *process_vm,
                                   uint64_t thread_pointer);

/* The same for one that is asleep or parked. The status is zeroed if it is not the runtime's. */
struct tk_span tk_vms_copy_waiting(struct tk_vms *vms, const struct tk_process_vm *process_vm,
                                   const struct tk_vm_status *status);
