/* Finding a runtime's variables by what they point at, since stripped builds have no names for
 * them. Any thread. */
#pragma once

#include "runtime/runtime.h"

/* The elf_addr of a variable of the VM's binary that points into the heap, at something that
 * `fits`; or 0. */
uint64_t tk_find_variable(const struct tk_vm *vm, const struct tk_remote *remote,
                          bool (*fits)(const void *context, uint64_t value), const void *context);
