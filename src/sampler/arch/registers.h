/* User registers, as the kernel hands them over. Any thread. */
#pragma once

#include "base/reader.h"
#include "unwind/snapshot.h"

/* For sample_regs_user. */
uint64_t tk_perf_regs_mask(void);
/* Reads the registers of that mask from a sample. */
void tk_read_perf_regs(struct tk_reader *r, struct tk_regs *regs);

/* Reads a struct pt_regs. False if the thread runs 32-bit code. */
bool tk_read_pt_regs(struct tk_reader r, struct tk_regs *regs);
