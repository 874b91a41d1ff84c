/* Names one process's generated code from its perf map and its jitdump file, as those grow. A name
 * can be written long after its code ran, so each address has a location of its own that is named
 * again. One thread at a time. */
#pragma once

#include "record/live_profile.h"
#include "runtime/jit/ancestry.h"
#include "runtime/runtime.h"
#include "unwind/generated.h"
#include "unwind/unwind.h"
#include "unwind/walk.h"

struct tk_jit;

/* NULL when memory runs out. It borrows the ancestry. The live profile must not be locked, except
 * for the last two calls below. */
struct tk_jit *tk_jit_new(struct tk_live_profile *live, pid_t pid, struct tk_ancestry *ancestry);
/* The same for a process that is long gone, whose files are whole and come from this opener. */
struct tk_jit *tk_jit_new_recorded(struct tk_live_profile *live, pid_t pid,
                                   struct tk_ancestry *ancestry, struct tk_opener files);
/* Reads the files for the last time. Accepts NULL. */
void tk_jit_free(struct tk_jit *jit);

/* Gives the last names to its live profile, and goes on in this one. */
void tk_jit_next_profile(struct tk_jit *jit, struct tk_live_profile *live);

/* The path is the process's own. */
void tk_jit_add_dump(struct tk_jit *jit, const char *path);

/* Catches up with the files, and steps out of code that has no frame pointer of its own just then:
 * a trampoline, or the start or the end of a function. False for any other code. */
bool tk_jit_leave(struct tk_jit *jit, struct tk_walk *walk, const struct tk_cursor *frame,
                  struct tk_cursor *caller, uint64_t time_ns);

/* Catches up with the files too, and returns what the unwinder knows of the process's code. */
struct tk_generated *tk_jit_generated(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns);

bool tk_jit_has_name(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns);
uint32_t tk_jit_locate(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns);
struct tk_generated_code tk_jit_code_at(struct tk_jit *jit, uint64_t mem_addr, uint64_t time_ns);
