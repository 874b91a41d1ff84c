#include "runtime/pthreads.h"

#include "base/arch/host.h"
#include "base/util.h"
#include "process/procfs.h"

#define WORD sizeof(uint64_t)
#define SMALLEST_STRUCT 0x600
#define LARGEST_STRUCT 0xa00

/* The thread pointer is known by the table that it names, whose first block lies just above it. */
static bool find_size(const struct tk_remote *remote, uint64_t handle, uint16_t *size)
{
	for (*size = SMALLEST_STRUCT; *size < LARGEST_STRUCT; *size += 2 * WORD) {
		uint64_t dtv = tk_remote_word(remote, handle + *size);

		if (dtv && tk_remote_word(remote, dtv + 2 * WORD) - (handle + *size + 2 * WORD) < TK_MIB &&
		    tk_remote_word(remote, dtv) < UINT32_MAX)
			return true;
	}
	return false;
}

/* glibc's first pointer to a block of keys leads into the struct, and musl's struct begins with its
 * own address. */
bool tk_pthread_find_layout(const struct tk_remote *remote, uint64_t handle,
                            struct tk_pthread_layout *layout)
{
	const struct tk_libc_arch *arch = TK_OF_HOST(tk_libc);
	bool is_glibc =
		tk_remote_word(remote, handle + arch->glibc.keys) == handle + arch->glibc.first_keys;

	*layout = is_glibc ? arch->glibc : arch->musl;
	if (layout->to_thread_pointer == TK_PTHREAD_SIZE_VARIES)
		return find_size(remote, handle, &layout->to_thread_pointer);
	return is_glibc || (handle && tk_remote_word(remote, handle) == handle);
}

uint64_t tk_pthread_first_pointer(const struct tk_remote *remote, uint64_t handle,
                                  const struct tk_pthread_layout *layout)
{
	return remote->pid && (pid_t)tk_remote_word(remote, handle + layout->tid) ==
	                          tk_proc_inner_id(remote->pid)
	           ? handle + layout->to_thread_pointer
	           : 0;
}
