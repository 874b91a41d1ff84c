/* What Go's runtime looks like on each CPU. Any thread. */
#pragma once

#include "base/arch/host.h"
#include "runtime/runtime.h"

struct tk_go_arch {
	/* Adds the addresses that the code may refer to. There are false ones among them, so each must
	 * be checked. */
	void (*list_operands)(struct tk_reader code, uint64_t mem_addr, tk_mem_addrs *operands);
};

extern const struct tk_go_arch tk_go_x86_64, tk_go_aarch64;
