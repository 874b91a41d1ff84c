#include "process/own_memory.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "base/util.h"

static int memory_fd = -1;

bool tk_own_memory_open(struct tk_error *err)
{
	memory_fd = open("/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
	if (memory_fd >= 0)
		return true;
	tk_error_set(err, errno, "cannot read this process's own memory through /proc");
	tk_error_advise(err,
	                "One that has changed its user must call prctl(PR_SET_DUMPABLE, 1) first.");
	return false;
}

void tk_own_memory_close(void)
{
	tk_close(&memory_fd);
}

bool tk_own_memory_is_open(void)
{
	return memory_fd >= 0;
}

/* libc's pread() is a point of cancellation. */
size_t tk_own_memory_read(uint64_t mem_addr, uint8_t *bytes, size_t len)
{
	long got = syscall(SYS_pread64, memory_fd, bytes, len, mem_addr);

	return (size_t)TK_MAX(got, 0);
}

/* A stack has the sanitizer's guards in it, which memcpy() would report. */
__attribute__((no_sanitize("address", "undefined"))) void tk_own_live_read(uint64_t mem_addr,
                                                                           void *words, size_t len)
{
	const volatile uint64_t *from = tk_map_pointer(mem_addr);

	for (size_t i = 0; i < len / sizeof(*from); i++)
		((uint64_t *)words)[i] = from[i];
}
