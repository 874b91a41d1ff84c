#include "runtime/arch/arch.h"

/* A pthread_t is the thread pointer. */
const struct tk_libc_arch tk_libc_x86_64 = {
	.glibc = { .dtv_slot = 8, .tid = 0x2d0, .first_keys = 0x310, .keys = 0x510, .mutex_size = 40 },
	.musl = { .dtv_slot = 8, .tid = 0x30, .keys = 0x80, .mutex_size = 40 },
};
