/* What Go's runtime looks like on this CPU. Any thread. */
#pragma once

#include "runtime/runtime.h"

/* Adds the addresses that the code may refer to. There are false ones among them, so each must be
 * checked. */
void tk_go_list_operands(struct tk_reader code, uint64_t mem_addr, tk_mem_addrs *operands);
