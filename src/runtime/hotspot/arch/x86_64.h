/* Shared by the files of this folder. */
#pragma once

#include "runtime/hotspot/arch/arch.h"
#include "unwind/arch/x86_64.h"

/* The last instructions of an interpreted method, after its frame is gone. */
struct tk_hotspot_exit {
	uint8_t pc_reg; /* TK_X86_NO_REG if the return address is still on the stack */
	uint8_t sp_reg;
};

/* False unless the interpreter is that far. */
bool tk_hotspot_is_leaving(struct tk_hotspot_interpreter *interpreter, uint64_t mem_addr,
                           struct tk_hotspot_exit *exit);

/* The address of the entry's `push %rbp`, or 0 if it makes no frame. */
uint64_t tk_hotspot_frame_start(const struct tk_hotspot_interpreter *interpreter,
                                const struct tk_hotspot_entry *entry);
