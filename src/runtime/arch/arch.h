/* Where each libc keeps a thread's things, on each CPU. Any thread. */
#pragma once

#include <stdint.h>

/* A to_thread_pointer that varies by version, and must be searched for. */
#define TK_PTHREAD_SIZE_VARIES UINT16_MAX

struct tk_pthread_layout {
	uint16_t to_thread_pointer; /* from the struct's start */
	int16_t dtv_slot; /* from the thread pointer, to where the table of TLS blocks is named */
	/* The offsets of members. glibc has the values of the first keys in the struct, and at `keys`
	 * an array of pointers to such blocks. musl has no first_keys, and one pointer. */
	uint16_t tid;
	uint16_t first_keys;
	uint16_t keys;
	uint16_t mutex_size;
};

struct tk_libc_arch {
	struct tk_pthread_layout glibc;
	struct tk_pthread_layout musl;
};

extern const struct tk_libc_arch tk_libc_x86_64, tk_libc_aarch64;
