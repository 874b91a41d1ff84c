/* What a comparison comes to, and which few functions are to blame. Every caller of a slow function
 * grows with it. So functions are tried from the smallest up, the user's own first, and each is
 * blamed only for the growth that no earlier one accounts for. One thread at a time. */
#pragma once

#include "profile/changes.h"

/* For a diff whose changes and whole are tested. False when memory runs out. */
bool tk_give_verdict(struct tk_diff *diff);
