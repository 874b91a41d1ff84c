/* Libraries that are loaded only when they are needed, since most runs would pay for them in time
 * and memory and never call them. The static program has them linked in. Any thread. */
#pragma once

#if TK_IS_STATIC
#define TK_LOOK_UP(library, name) ((void)(library), &(name))

static inline void *tk_load_library(const char *soname)
{
	return (void *)soname;
}
#else
#include <dlfcn.h>

/* The function of that name, with the type that its header gives it. */
#define TK_LOOK_UP(library, name) ((__typeof__(name) *)dlsym(library, #name))

/* NULL if it is not installed. It stays loaded. */
static inline void *tk_load_library(const char *soname)
{
	return dlopen(soname, RTLD_NOW);
}
#endif
