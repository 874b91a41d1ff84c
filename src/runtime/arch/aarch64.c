#include "runtime/arch/arch.h"

/* The struct ends at the thread pointer ("ELF Handling For Thread-Local Storage", variant I). */
const struct tk_libc_arch tk_libc_aarch64 = {
	.glibc = { TK_PTHREAD_SIZE_VARIES, .tid = 0xd0, .first_keys = 0x110, .keys = 0x310,
	           .mutex_size = 48 },
	.musl = { 200, .dtv_slot = -8, .tid = 0x20, .keys = 0x70, .mutex_size = 40 },
};
