/* Names for people. The arguments of templates and generics can be thousands of characters, so
 * they are folded into "…", but for those that tell one name from another. One thread at a time. */
#pragma once

#include "base/table.h"

/* Gives each of the names, which must be distinct, its short form. Those are distinct too. Both are
 * ids in `texts`. False when memory runs out. */
bool tk_shorten_names(struct tk_strings *texts, uint32_t *names, size_t count);
