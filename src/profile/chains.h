/* A new stack adds a *chain* of rows to its profile: each is the caller of the next. Deep stacks
 * that differ make millions of rows in few chains, so whatever is worked out for each stack is kept
 * only at the ends of chains, and carried along in between. Any thread. */
#pragma once

#include "profile/bits.h"
#include "profile/tables.h"

/* Fills an empty set with the stacks that a row of any table points at, other than as the caller of
 * the very next stack; and with 0. Returns their number, or 0 when memory runs out. */
uint32_t tk_profile_chain_ends(const struct tk_profile *profile, tk_bits *ends);
