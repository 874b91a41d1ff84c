/* Where each libc keeps a thread's things, on each CPU. Any thread. */
#pragma once

#include "runtime/pthreads.h"

/* A to_thread_pointer that varies by version, and must be searched for. */
#define TK_PTHREAD_SIZE_VARIES UINT16_MAX

struct tk_libc_arch {
	struct tk_pthread_layout glibc;
	struct tk_pthread_layout musl;
};

extern const struct tk_libc_arch tk_libc_x86_64, tk_libc_aarch64;
