/* The members of tk_runtime_v8 that merge.c supplies. */
#pragma once

#include "runtime/runtime.h"

void *tk_v8_open(const struct tk_vm *vm, const struct tk_remote *remote, struct tk_map *cache);
void tk_v8_close(void *state);
bool tk_v8_unwind(void *state, const struct tk_vm_sample *sample, struct tk_merged *merged);
