/* A language runtime in one process. It is plain data, and each sample carries a copy, so the
 * stages share no lock. */
#pragma once

#include "event/vm_thread.h"
#include "object/module.h"

enum tk_presence {
	TK_RUNTIME_STARTING,
	TK_RUNTIME_READY,
	TK_RUNTIME_REFUSED, /* its process gets only native frames */
};

struct tk_vm {
	const struct tk_runtime *runtime; /* NULL for none */
	struct tk_module *module;
	uint64_t bias; /* from the module's elf_addrs to mem_addrs */
	/* The rest is set by a probe. */
	enum tk_presence presence;
	bool had_run;    /* it had run code by the time that it was ready */
	bool has_labels; /* that are read from its heap after a sample */
	const void *layout;
	struct tk_recipe recipe;
	/* A 32-bit count that goes up before the runtime frees what frames point at; or 0. */
	uint64_t epoch_mem_addr;
	/* Set for each sample: that count as read after it, and when it was first seen to be that. */
	uint32_t epoch;
	uint64_t epoch_since_ns;
};
