/* Changing the memory of a thread in a ptrace stop, for each CPU's part of tracee.h. Only the
 * thread that traces it may call these. */
#pragma once

#include <sys/types.h>

#include "unwind/snapshot.h"

bool tk_ptrace(long request, pid_t tid, uint64_t address, uint64_t data);

/* Of its auxiliary vector, or 0. */
uint64_t tk_tracee_auxiliary_value(pid_t tid, uint64_t type);

/* Puts whole words of code at the very end of its vDSO's last page. Returns where, or 0. */
uint64_t tk_tracee_place_code(pid_t tid, const void *code, size_t size);

/* Writes the data, and that frame right below it. It touches nothing unless all of that lies
 * between floor_mem_addr and sp, with no guard page in between. */
bool tk_tracee_push(pid_t tid, uint64_t sp, struct tk_span data, const void *frame, size_t size,
                    uint64_t floor_mem_addr);

/* The words that a new program's stack gives for argv and envp. */
bool tk_tracee_find_arguments(pid_t tid, uint64_t sp, uint64_t *argv, uint64_t *envp);
