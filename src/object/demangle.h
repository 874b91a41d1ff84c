/* From a linker's name to a programmer's. Any thread. */
#pragma once

#include "base/buffer.h"

/* Adds the name to out: demangled if it is C++ or Rust, without parameters, symbol version or
 * hash, and without the suffixes (.cold, .isra.0) by which compilers tell copies apart.
 * C++'s parameters, such as "(int) const", go to a buffer of their own unless that is NULL. */
void tk_demangle_apart(const char *symbol, struct tk_buffer *out, struct tk_buffer *parameters);

static inline void tk_demangle(const char *symbol, struct tk_buffer *out)
{
	tk_demangle_apart(symbol, out, NULL);
}
