/* The BPF program's part for the CPU that it is built for. */
#pragma once

#ifdef TK_BPF_FOR_aarch64
#include "source/arch/aarch64.bpf.h"
#else
#include "source/arch/x86_64.bpf.h"
#endif
