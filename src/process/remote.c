#include "process/remote.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/map.h"
#include "base/util.h"
#include "process/own_memory.h"
#include "process/procfs.h"

#define LOWEST_MEM_ADDR 4096
#define PAGE_SIZE_AT_LEAST 4096

static size_t read_protected_memory(pid_t tid, uint64_t mem_addr, uint8_t *bytes, size_t len)
{
	tk_auto_close int fd = tk_proc_open(tid, "mem", O_RDONLY);
	ssize_t got = fd < 0 ? -1 : pread(fd, bytes, len, (off_t)mem_addr);

	return (size_t)TK_MAX(got, 0);
}

/* The call promises partial results only for whole pieces, so each page is one. */
size_t tk_read_memory(pid_t tid, uint64_t mem_addr, uint8_t *bytes, size_t len)
{
	struct iovec pages[256];
	struct iovec local = { bytes, 0 };
	size_t count = 0;

	if (tk_own_memory_is_open())
		return tk_own_memory_read(mem_addr, bytes, len);
	for (; local.iov_len < len && count < TK_COUNT(pages); count++) {
		uint64_t at = mem_addr + local.iov_len;
		size_t piece = TK_MIN(PAGE_SIZE_AT_LEAST - at % PAGE_SIZE_AT_LEAST, len - local.iov_len);

		pages[count] = (struct iovec){ tk_map_pointer(at), piece };
		local.iov_len += piece;
	}
	ssize_t got = process_vm_readv(tid, &local, 1, pages, count, 0);
	/* Older seccomp profiles allow ptrace but not process_vm_readv. */
	if (got < 0 && (errno == EPERM || errno == ENOSYS))
		return read_protected_memory(tid, mem_addr, bytes, len);
	return (size_t)TK_MAX(got, 0);
}

static size_t read_through(const struct tk_remote *remote, pid_t tid, uint64_t mem_addr,
                           uint8_t *bytes, size_t len)
{
	size_t done = 0;

	for (size_t got = 1; got && done < len; done += got)
		got = tk_read_memory(tid, mem_addr + done, bytes + done, len - done);
	if (done < len && remote->insists)
		return read_protected_memory(tid, mem_addr, bytes, len);
	return done;
}

/* Its id may have gone to another process's thread. Signal 0 only asks. */
static bool is_thread_of(pid_t pid, pid_t tid)
{
	return tid && (syscall(SYS_tgkill, pid, tid, 0) == 0 || errno == EPERM);
}

static size_t read_process(const struct tk_remote *remote, uint64_t mem_addr, uint8_t *bytes,
                           size_t len)
{
	pid_t tid = is_thread_of(remote->pid, remote->other_tid) ? remote->other_tid : remote->pid;
	size_t done = read_through(remote, tid, mem_addr, bytes, len);

	/* These two errors say that the thread is there, and the address is not. */
	if (done || !len || !tid || tk_own_memory_is_open() || errno == EFAULT || errno == EIO)
		return done;
	pid_t live = tk_proc_live_thread(remote->pid);
	if (live == tid)
		return 0;
	((struct tk_remote *)remote)->other_tid = live == remote->pid ? 0 : live;
	return read_through(remote, live, mem_addr, bytes, len);
}

struct tk_remote tk_remote_of(pid_t pid)
{
	return (struct tk_remote){ read_process, pid };
}

bool tk_remote_read(const struct tk_remote *remote, uint64_t mem_addr, void *bytes, size_t len)
{
	if (mem_addr >= LOWEST_MEM_ADDR && remote->read(remote, mem_addr, bytes, len) == len)
		return true;
	memset(bytes, 0, len);
	return false;
}

uint64_t tk_remote_word(const struct tk_remote *remote, uint64_t mem_addr)
{
	uint64_t word;

	tk_remote_read(remote, mem_addr, &word, sizeof(word));
	return word;
}

const char *tk_remote_string(const struct tk_remote *remote, uint64_t mem_addr, char *text,
                             size_t size)
{
	text[mem_addr < LOWEST_MEM_ADDR ? 0
	                                : remote->read(remote, mem_addr, (uint8_t *)text, size - 1)] =
		'\0';
	return text;
}
