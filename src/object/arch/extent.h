/* Finding where a function ends from its machine code, for each CPU. Any thread. */
#pragma once

#include "base/reader.h"

/* The size of the function that `code` starts with: up to the first instruction which does not go
 * on to the next, and which no branch has passed over. 0 if there is none. */
size_t tk_function_extent(uint16_t machine, struct tk_reader code);
