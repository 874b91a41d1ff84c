/* What a JVM's threads wait for: monitors, and the locks of java.util.concurrent. These are members
 * of tk_runtime_hotspot. */
#pragma once

#include "runtime/runtime.h"

extern const struct tk_wait_rule tk_hotspot_wait_rules[];

bool tk_hotspot_explain_wait(void **state, const struct tk_vm *found_vm,
                             const struct tk_remote *remote, struct tk_waiter waiter,
                             struct tk_wait *wait, struct tk_holder *holder);
void tk_hotspot_end_waits(void *state);
