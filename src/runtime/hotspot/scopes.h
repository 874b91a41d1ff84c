/* Which methods, inlined into one another, a place in compiled code belongs to. One thread at a
 * time. */
#pragma once

#include "runtime/hotspot/blobs.h"
#include "runtime/hotspot/methods.h"

/* Fills the spot's scopes, the first time. is_exact says that it is the return address of a call
 * that is a safepoint. Elsewhere they are right only with DebugNonSafepoints. They stay empty
 * unless they end in the blob's own method. */
void tk_hotspot_read_scopes(struct tk_hotspot_spot *spot, bool is_exact,
                            struct tk_hotspot_methods *methods, const struct tk_hotspot_vm *vm);
