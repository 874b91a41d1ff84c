/* From the names that perf prints to those that a flame graph shows. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/slice.h"

/* Takes the outermost function off a symbol such as "caller->inlined", which Java's agents make. */
struct tk_slice tk_perf_take_function(struct tk_slice *symbol);

/* Adds the name without its parameters and quotes, and with colons for its semicolons. A Rust name
 * that only a demangler for C++ has seen loses its escapes and its hash. */
void tk_perf_add_function(struct tk_buffer *out, struct tk_slice name);
/* The same for a profile, which also demangles what the tool has not. */
void tk_perf_add_symbol(struct tk_buffer *out, struct tk_slice name);

/* Adds an event's name, without the kind of core that a hybrid CPU puts around it:
 * "cpu_atom/cycles/u" is "cycles:u". */
void tk_perf_add_event(struct tk_buffer *out, struct tk_slice event);

/* Whether an event, in that form, is the one asked for, which may leave the modifiers out. */
bool tk_perf_event_is(const char *event, const char *wanted);

/* Whether its periods are nanoseconds. */
bool tk_perf_event_is_time(const char *event);

/* Whether it is the kernel's image or one of its modules, by any of their names. */
bool tk_perf_module_is_kernel(struct tk_slice module);

/* Whether it is a /tmp/perf-PID.map, or a jitted-PID-N.so that `perf inject` has made. */
bool tk_perf_module_is_jit(struct tk_slice module);
