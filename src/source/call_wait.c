#include "source/call_wait.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/stat.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/text.h"
#include "process/remote.h"
#include "source/arch/old_calls.h"

#define MOST_POLLED 4
#define MOST_SELECTED 4096
#define CONTENDED 2
#define MOST_TID (1 << 22)

static bool read_argument(const struct tk_waiting_call *call, uint64_t mem_addr, void *bytes,
                          size_t len)
{
	if (!call->stack)
		return tk_read_memory(call->tid, mem_addr, bytes, len) == len;
	for (size_t done = 0; done < len; done += sizeof(uint64_t)) {
		uint64_t word;

		if (!tk_memory_read(call->stack, mem_addr + done, sizeof(word), &word))
			return tk_read_memory(call->tid, mem_addr, bytes, len) == len;
		memcpy((char *)bytes + done, &word, TK_MIN(len - done, sizeof(word)));
	}
	return true;
}

static void explain_socket(const char *link, struct tk_wait *wait)
{
	char protocol[32] = "";
	char name[48];

	getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	protocol[strcspn(protocol, "v-")] = '\0';
	snprintf(name, sizeof(name), "%s%ssocket", strcmp(protocol, "UNIX") == 0 ? "Unix" : protocol,
	         *protocol ? " " : "");
	tk_wait_set(wait, strcmp(protocol, "NETLINK") == 0 ? TK_REASON_IDLE : TK_REASON_NETWORK, name);
}

static enum tk_reason reason_of_file(const char *link)
{
	struct statx file;

	if (syscall(SYS_statx, AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0)
		return TK_REASON_DISK;
	return S_ISFIFO(file.stx_mode)  ? TK_REASON_PIPE
	       : S_ISCHR(file.stx_mode) ? TK_REASON_IDLE
	                                : TK_REASON_DISK;
}

static void explain_descriptor(const struct tk_waiting_call *call, int fd, struct tk_wait *wait)
{
	static const char anonymous[] = "anon_inode:";
	char link[64];
	char path[4096];

	snprintf(link, sizeof(link), "/proc/%d/task/%d/fd/%d", call->pid, call->tid, fd);
	ssize_t len = readlink(link, path, sizeof(path) - 1);
	path[TK_MAX(len, 0)] = '\0';
	if (*path == '/')
		tk_wait_set(wait, reason_of_file(link), call->stack ? "" : path);
	else if (tk_starts_with(path, "socket:"))
		explain_socket(link, wait);
	else if (tk_starts_with(path, "pipe:"))
		tk_wait_set(wait, TK_REASON_PIPE, "");
	else if (strstr(path, "pidfd"))
		tk_wait_set(wait, TK_REASON_CHILD, "process");
	else if (tk_starts_with(path, anonymous))
		tk_wait_set(wait, strstr(path, "timerfd") ? TK_REASON_SLEEP : TK_REASON_IDLE, "");
	else
		tk_wait_set(wait, TK_REASON_OTHER, "");
}

/* A wait for one descriptor is a wait for what that is. An eventfd beside it is only there so that
 * the thread can be interrupted. A wait for several is a loop with nothing to do. */
static void explain_descriptors(const struct tk_waiting_call *call, const int *fds, size_t count,
                                struct tk_wait *wait)
{
	size_t busy_count = 0;

	if (!count) {
		tk_wait_set(wait, TK_REASON_SLEEP, "");
		return;
	}
	for (size_t i = 0; i < count && count <= MOST_POLLED && busy_count < 2; i++) {
		struct tk_wait own = { 0 };

		explain_descriptor(call, fds[i], &own);
		if (own.reason != TK_REASON_IDLE && !busy_count++)
			*wait = own;
	}
	if (busy_count != 1)
		tk_wait_set(wait, TK_REASON_IDLE, "poll");
}

static void explain_poll(const struct tk_waiting_call *call, struct tk_wait *wait)
{
	const uint64_t *arguments = call->point->arguments;
	size_t len = TK_MIN((uint32_t)arguments[1], MOST_POLLED + 1);
	struct pollfd polled[MOST_POLLED + 1];
	int fds[MOST_POLLED + 1];
	size_t count = 0;

	if (len > MOST_POLLED || !read_argument(call, arguments[0], polled, len * sizeof(*polled))) {
		tk_wait_set(wait, TK_REASON_IDLE, "poll");
		return;
	}
	for (size_t i = 0; i < len; i++) {
		if (polled[i].fd >= 0)
			fds[count++] = polled[i].fd;
	}
	explain_descriptors(call, fds, count, wait);
}

static void explain_select(const struct tk_waiting_call *call, struct tk_wait *wait)
{
	const uint64_t *arguments = call->point->arguments;
	size_t limit = TK_MIN((uint32_t)arguments[0], MOST_SELECTED);
	uint8_t sets[2][MOST_SELECTED / 8] = { 0 }; /* to read, and to write */
	int fds[MOST_POLLED + 1];
	size_t count = 0;

	for (size_t i = 0; i < TK_COUNT(sets); i++) {
		if (arguments[1 + i])
			read_argument(call, arguments[1 + i], sets[i], (limit + 7) / 8);
	}
	for (size_t fd = 0; fd < limit && count < TK_COUNT(fds); fd++) {
		if ((sets[0][fd / 8] | sets[1][fd / 8]) >> fd % 8 & 1)
			fds[count++] = (int)fd;
	}
	if (!count && limit == MOST_SELECTED)
		tk_wait_set(wait, TK_REASON_IDLE, "poll");
	else
		explain_descriptors(call, fds, count, wait);
}

static int futex_command(const struct tk_sleep_point *point)
{
	return (int)point->arguments[1] & FUTEX_CMD_MASK;
}

/* The usual mutex sleeps at the value 2. A robust one, or one that lends its priority, has its
 * owner's id there. */
static bool is_surely_lock(const struct tk_sleep_point *point)
{
	uint32_t value = (uint32_t)point->arguments[2];

	return futex_command(point) == FUTEX_LOCK_PI ||
	       (futex_command(point) == FUTEX_WAIT &&
	        (value == CONTENDED || (value & FUTEX_WAITERS && (value & FUTEX_TID_MASK) < MOST_TID)));
}

/* The others are a mutex with a timeout, a rwlock, and Rust's locks. Conditions look the same. */
static bool may_be_lock(const struct tk_sleep_point *point)
{
	return futex_command(point) == FUTEX_WAIT_BITSET &&
	       ((uint32_t)point->arguments[2] | 1) == (CONTENDED | 1);
}

/* glibc joins a thread at the word that the kernel clears as it exits, which is not private. */
static bool is_join(const struct tk_waiting_call *call)
{
	const uint64_t *arguments = call->point->arguments;

	return (uint32_t)arguments[1] == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) &&
	       (uint32_t)arguments[2] > (CONTENDED | 1) &&
	       (syscall(SYS_tgkill, call->pid, (pid_t)arguments[2], 0) == 0 || errno == EPERM);
}

static void explain_futex(const struct tk_waiting_call *call, struct tk_wait *wait)
{
	const struct tk_sleep_point *point = call->point;
	bool is_lock = is_surely_lock(point);

	if (is_join(call))
		tk_wait_set(wait, TK_REASON_CHILD, "thread");
	else
		tk_wait_set(wait, is_lock ? TK_REASON_LOCK : TK_REASON_IDLE, TK_WAIT_ON_FUTEX);
	wait->futex_mem_addr = point->arguments[0];
	/* A rwlock's readers and writers sleep on the two halves of one word. */
	if (is_lock || may_be_lock(point))
		wait->lock_mem_addr = point->arguments[0] & ~(is_lock ? 0 : UINT64_C(7));
}

/* After a stop a sleep goes on under this number, with its first arguments still in place. */
static long restarted_call(const struct tk_waiting_call *call)
{
	tk_auto_close int fd = tk_thread_open(call->pid, call->tid, "wchan");
	char place[128];

	tk_reread(fd, place, sizeof(place));
	return strstr(place, "futex") ? SYS_futex : strstr(place, "poll") ? SYS_ppoll : SYS_nanosleep;
}

struct known_call {
	long number;
	enum tk_reason reason; /* none for what its first argument, a descriptor, is */
	const char *on;
};

/* clang-format off */
static const struct known_call known_calls[] = {
	{ SYS_read }, { SYS_readv }, { SYS_pread64 }, { SYS_preadv }, { SYS_preadv2 },
	{ SYS_write }, { SYS_writev }, { SYS_pwrite64 }, { SYS_pwritev }, { SYS_pwritev2 },
	{ SYS_recvfrom }, { SYS_recvmsg }, { SYS_recvmmsg }, { SYS_connect },
	{ SYS_sendto }, { SYS_sendmsg }, { SYS_sendmmsg }, { SYS_sendfile },
	{ SYS_splice }, { SYS_tee }, { SYS_vmsplice }, { SYS_copy_file_range }, { SYS_ioctl },
	{ SYS_fsync }, { SYS_fdatasync }, { SYS_sync_file_range }, { SYS_syncfs },
	{ SYS_fallocate }, { SYS_ftruncate }, { SYS_getdents64 },
	{ SYS_nanosleep, TK_REASON_SLEEP }, { SYS_clock_nanosleep, TK_REASON_SLEEP },
	{ SYS_epoll_wait, TK_REASON_IDLE, "poll" }, { SYS_epoll_pwait, TK_REASON_IDLE, "poll" },
	{ SYS_epoll_pwait2, TK_REASON_IDLE, "poll" }, { SYS_io_uring_enter, TK_REASON_IDLE, "poll" },
	{ SYS_accept, TK_REASON_IDLE, "accept" }, { SYS_accept4, TK_REASON_IDLE, "accept" },
	{ SYS_pause, TK_REASON_IDLE, "signal" }, { SYS_rt_sigsuspend, TK_REASON_IDLE, "signal" },
	{ SYS_rt_sigtimedwait, TK_REASON_IDLE, "signal" },
	{ SYS_msgrcv, TK_REASON_IDLE, "message queue" },
	{ SYS_mq_timedreceive, TK_REASON_IDLE, "message queue" },
	{ SYS_msgsnd, TK_REASON_PIPE, "message queue" },
	{ SYS_mq_timedsend, TK_REASON_PIPE, "message queue" },
	{ SYS_wait4, TK_REASON_CHILD, "process" }, { SYS_waitid, TK_REASON_CHILD, "process" },
	{ SYS_vfork, TK_REASON_CHILD, "process" }, { SYS_clone, TK_REASON_CHILD, "process" },
	{ SYS_clone3, TK_REASON_CHILD, "process" },
	{ SYS_semop, TK_REASON_LOCK, "semaphore" }, { SYS_semtimedop, TK_REASON_LOCK, "semaphore" },
	{ SYS_mmap, TK_REASON_LOCK, "address space" }, { SYS_munmap, TK_REASON_LOCK, "address space" },
	{ SYS_mremap, TK_REASON_LOCK, "address space" }, { SYS_brk, TK_REASON_LOCK, "address space" },
	{ SYS_mprotect, TK_REASON_LOCK, "address space" },
	{ SYS_madvise, TK_REASON_LOCK, "address space" },
	{ SYS_sync, TK_REASON_DISK }, { SYS_msync, TK_REASON_DISK },
	{ SYS_io_getevents, TK_REASON_DISK }, { SYS_io_pgetevents, TK_REASON_DISK },
};
/* clang-format on */

static void explain_number(const struct tk_waiting_call *call, long number, struct tk_wait *wait)
{
	int fd = (int)call->point->arguments[0];

	for (size_t i = 0; i < TK_COUNT(known_calls); i++) {
		const struct known_call *known = &known_calls[i];

		if (known->number == number && known->reason)
			tk_wait_set(wait, known->reason, known->on ?: "");
		else if (known->number == number)
			explain_descriptor(call, fd, wait);
	}
	if (number == SYS_futex) {
		explain_futex(call, wait);
	} else if (number == SYS_poll || number == SYS_ppoll) {
		explain_poll(call, wait);
	} else if (number == SYS_select || number == SYS_pselect6) {
		explain_select(call, wait);
	} else if (number == SYS_flock || number == SYS_fcntl) {
		explain_descriptor(call, fd, wait);
		wait->reason = TK_REASON_LOCK;
	} else if (!wait->reason) {
		/* Only a FIFO keeps an open waiting where a signal can end it. */
		bool is_open = number == SYS_open || number == SYS_openat;

		wait->reason = call->state == 'D' ? TK_REASON_DISK
		               : is_open          ? TK_REASON_PIPE
		                                  : TK_REASON_OTHER;
	}
}

void tk_explain_call(const struct tk_waiting_call *call, struct tk_wait *wait)
{
	const struct tk_sleep_point *point = call->point;

	if (call->state == 'T' || call->state == 't')
		wait->reason = TK_REASON_STOPPED;
	/* A 32-bit program's calls have other numbers. */
	else if (!((point->pc | point->sp) >> 32))
		wait->reason = TK_REASON_OTHER;
	else if (!point->is_in_call)
		wait->reason = TK_REASON_PAGE_FAULT;
	else
		explain_number(call,
		               point->number == SYS_restart_syscall ? restarted_call(call) : point->number,
		               wait);
}

static void name_holder(struct tk_holder *holder, const char *lock_name, uint64_t lock_mem_addr,
                        uint64_t word_mem_addr, uint32_t tid)
{
	*holder = (struct tk_holder){ lock_name,
		                          tid < MOST_TID ? (pid_t)tid : 0,
		                          { lock_mem_addr, word_mem_addr, tid, .is_narrow = true } };
}

/* The layouts are those of glibc's bits/struct_mutex.h and bits/struct_rwlock.h. */
void tk_find_futex_holder(const struct tk_waiting_call *call, struct tk_holder *holder)
{
	enum {
		MUTEX_OWNER = 2,
		MUTEX_KIND = 4,
		KINDS = 0x3f3,
		RWLOCK_FUTEXES = 2,
		RWLOCK_WRITER = 6,
		WRITE_LOCKED = 3,
	};
	const struct tk_sleep_point *point = call->point;
	uint64_t mem_addr = point->arguments[0] & ~UINT64_C(7);
	uint64_t rwlock_mem_addr = mem_addr - RWLOCK_FUTEXES * sizeof(uint32_t);
	uint32_t words[RWLOCK_WRITER + 1];

	if (point->number != SYS_futex || !(is_surely_lock(point) || may_be_lock(point)))
		return;
	if (mem_addr == point->arguments[0] && read_argument(call, mem_addr, words, sizeof(words)) &&
	    (is_surely_lock(point) || (words[MUTEX_OWNER] && !(words[MUTEX_KIND] & ~KINDS))))
		name_holder(holder, TK_WAIT_ON_MUTEX, mem_addr, mem_addr + MUTEX_OWNER * sizeof(uint32_t),
		            words[MUTEX_KIND] & ~KINDS ? 0 : words[MUTEX_OWNER]);
	else if (may_be_lock(point) && read_argument(call, rwlock_mem_addr, words, sizeof(words)) &&
	         (words[0] & WRITE_LOCKED) == WRITE_LOCKED)
		name_holder(holder, TK_WAIT_ON_RWLOCK, mem_addr,
		            rwlock_mem_addr + RWLOCK_WRITER * sizeof(uint32_t), words[RWLOCK_WRITER]);
}
