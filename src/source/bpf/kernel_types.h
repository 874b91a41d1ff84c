/* The few of the kernel's types that the BPF program looks into.
 *
 * libbpf fits the program to the running kernel by that kernel's BTF, its description of all its
 * types. Given all 6 MB of it, libbpf holds two copies and searches them once for each struct,
 * which would be the peak of a small recording's memory and a tenth of its CPU time. Any thread. */
#pragma once

#include "base/error.h"

#define TK_KERNEL_TYPES_PATH "/sys/kernel/btf/vmlinux"

struct btf;

/* Writes BTF to fd. It has each struct of the kernel's that `own` has a struct of that name for,
 * with all that it contains. Its pointers point to void. */
bool tk_write_kernel_types(const struct btf *own, int fd, struct tk_error *err);
