/* Names for kernel addresses. They are given as offsets from a base, so that a recording does not
 * tell where the kernel was loaded. One thread at a time. */
#pragma once

#include "event/bpf_abi.h"
#include "object/symbols.h"

struct tk_kernel_names {
	uint64_t base_mem_addr;
	/* A BPF program that names one address, which is owned; or -1, and then all of /proc/kallsyms
	 * is read, which takes a tenth of a second. */
	int program_fd;
	struct tk_bpf_name_query query;
	struct tk_symbols kallsyms;
	bool has_kallsyms;
	/* For a kernel that is not the running one: gives its sorted symbols, if it can. May be NULL.
	 */
	void (*load)(void *context, struct tk_symbols *symbols);
	void *context;
};

/* Where the kernel's code starts, or 0 if that is hidden from us. */
uint64_t tk_kernel_base(void);

/* For where it is hidden, as without CAP_SYSLOG. The BPF program can name addresses all the same,
 * and a random base gives no more away than the true one. 0 if there is no randomness. */
uint64_t tk_kernel_random_base(void);

/* NULL if it has none. Valid until the next call. */
const char *tk_kernel_name(struct tk_kernel_names *names, uint64_t offset);

void tk_kernel_names_clear(struct tk_kernel_names *names);
