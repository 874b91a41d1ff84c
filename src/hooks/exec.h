/* The preloaded library's hooks on starting another program. */
#pragma once

/* For before any fork, since it asks the loader. It takes the whole of TK_HOOK_VARIABLE's entry in
 * the environment, or "". */
void tk_exec_hooks_prepare(const char *variable);
