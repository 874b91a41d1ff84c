/* The hooks on Python's own allocator, which serves small objects without malloc. They are only in
 * the preloaded library. */
#pragma once

/* If the program has a Python, and before that has started. */
void tk_python_hooks_start(void);
