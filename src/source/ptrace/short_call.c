#include "source/ptrace/short_call.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "base/map.h"
#include "process/remote.h"

/* How a call is told its bytes: by which arguments, after the descriptor. */
enum shape {
	BUFFER,  /* an address and a length */
	VECTOR,  /* an array of struct iovec, and its count */
	MESSAGE, /* a struct msghdr */
	COUNT,   /* sendfile(), which moves its own offset on */
	RANDOM,  /* getrandom(), which has a buffer and no descriptor */
};

struct transfer {
	uint64_t number;
	enum shape shape;
	bool reads;
	int flags_argument; /* the index of its MSG_ flags, or 0 */
};

static const struct transfer transfers[] = {
	{ SYS_write, BUFFER },
	{ SYS_writev, VECTOR },
	{ SYS_sendto, BUFFER, false, 3 },
	{ SYS_sendmsg, MESSAGE, false, 2 },
	{ SYS_sendfile, COUNT },
	{ SYS_read, BUFFER, true },
	{ SYS_readv, VECTOR, true },
	{ SYS_recvfrom, BUFFER, true, 3 },
	{ SYS_recvmsg, MESSAGE, true, 2 },
	{ SYS_getrandom, RANDOM, true },
};

/* What the call for the rest points at. It is copied to the thread's stack. */
struct rest {
	struct msghdr message;
	struct iovec vector[IOV_MAX];
};

static bool is_blocking(pid_t tid, int fd)
{
	tk_auto(tk_buffer_clear) struct tk_buffer info = { 0 };
	char name[32];

	snprintf(name, sizeof(name), "fdinfo/%d", fd);
	return tk_proc_read(tid, name, &info) &&
	       !(strtoul(tk_proc_field(tk_buffer_string(&info), "flags"), NULL, 8) & O_NONBLOCK);
}

static bool is_stream_socket(const char *path)
{
	char protocol[32] = "";

	getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

/* The numbers are those of the kernel's Documentation/admin-guide/devices.txt. */
static bool is_terminal(dev_t device)
{
	return major(device) == 4 || major(device) == 5 || major(device) / 8 == 136 / 8;
}

/* /dev/zero, /dev/full, /dev/random and /dev/urandom. */
static bool is_endless(dev_t device)
{
	return major(device) == 1 && (minor(device) == 5 || (minor(device) >= 7 && minor(device) <= 9));
}

/* Whether the call moves all of its bytes, unless a signal or an error comes. Other calls may be
 * short by right, and must not be made to wait for more. */
static bool is_meant_to_be_whole(pid_t tid, const struct transfer *transfer,
                                 const struct tk_system_call *call)
{
	uint64_t flags = transfer->flags_argument ? call->arguments[transfer->flags_argument] : 0;
	int fd = (int)call->arguments[0];
	struct stat file;
	char path[64];

	if (transfer->shape == RANDOM)
		return true;
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", tid, fd);
	if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_ZEROCOPY) || stat(path, &file) != 0)
		return false;
	/* Into a pipe it sends only what fits. */
	if (transfer->shape == COUNT && !S_ISSOCK(file.st_mode))
		return false;
	if (S_ISCHR(file.st_mode) && is_endless(file.st_rdev))
		return true;
	if (transfer->reads)
		return flags & MSG_WAITALL && is_stream_socket(path) && is_blocking(tid, fd);
	return (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) ||
	        (S_ISCHR(file.st_mode) && is_terminal(file.st_rdev))) &&
	       is_blocking(tid, fd);
}

/* Reads the array, and takes `done` bytes off its front. Returns the count that is left. */
static size_t read_rest_of_vector(const struct tk_remote *remote, uint64_t mem_addr, size_t count,
                                  uint64_t done, struct iovec *vector)
{
	size_t first = 0;

	if (count > IOV_MAX || !tk_remote_read(remote, mem_addr, vector, count * sizeof(*vector)))
		return 0;
	for (; first < count && done >= vector[first].iov_len; first++)
		done -= vector[first].iov_len;
	if (first == count)
		return 0;
	vector[first].iov_base = tk_map_pointer((uintptr_t)vector[first].iov_base + done);
	vector[first].iov_len -= done;
	memmove(vector, vector + first, (count - first) * sizeof(*vector));
	return count - first;
}

/* Ancillary data goes with the first byte, so it is not sent again. A read that takes any ends
 * where that data does. */
static size_t read_rest_of_message(const struct tk_remote *remote,
                                   const struct tk_system_call *call, bool reads, struct rest *rest)
{
	struct msghdr whole;

	if (!tk_remote_read(remote, call->arguments[1], &whole, sizeof(whole)) ||
	    (reads && whole.msg_control))
		return 0;
	return read_rest_of_vector(remote, (uintptr_t)whole.msg_iov, whole.msg_iovlen, call->done,
	                           rest->vector);
}

/* Changes the arguments to those for the rest, and gives the count of vectors that they point at.
 * False if there is no rest. */
static bool advance(pid_t tid, const struct transfer *transfer, struct tk_system_call *call,
                    struct rest *rest, size_t *count)
{
	struct tk_remote remote = tk_remote_of(tid);
	uint64_t *arguments = call->arguments;
	size_t length_at = transfer->shape == RANDOM ? 1 : transfer->shape == COUNT ? 3 : 2;

	if (transfer->shape == MESSAGE)
		return (*count = read_rest_of_message(&remote, call, transfer->reads, rest));
	if (transfer->shape == VECTOR)
		return (arguments[2] = *count = read_rest_of_vector(&remote, arguments[1], arguments[2],
		                                                    call->done, rest->vector));
	if (call->done >= arguments[length_at])
		return false;
	arguments[length_at] -= call->done;
	if (transfer->shape != COUNT)
		arguments[length_at - 1] += call->done;
	return true;
}

static const struct transfer *transfer_of(const struct tk_system_call *call)
{
	for (size_t i = 0; call->done && i < TK_COUNT(transfers); i++) {
		if (transfers[i].number == call->number)
			return &transfers[i];
	}
	return NULL;
}

void tk_finish_short_call(pid_t pid, pid_t tid, const struct tk_tracee *tracee, int signal,
                          const struct tk_stack_hints *hints)
{
	const struct transfer *transfer = transfer_of(&tracee->call);
	struct tk_system_call call = tracee->call;
	struct rest rest;
	size_t count = 0;

	if (!transfer || !advance(tid, transfer, &call, &rest, &count) ||
	    !is_meant_to_be_whole(tid, transfer, &call) || tk_tracee_has_own_interruption(tid, signal))
		return;
	size_t size = count ? sizeof(rest.message) + count * sizeof(rest.vector[0]) : 0;
	uint64_t mem_addr = tk_tracee_data_address(tracee, size);
	uint64_t vector_mem_addr = mem_addr + offsetof(struct rest, vector);

	rest.message =
		(struct msghdr){ .msg_iov = tk_map_pointer(vector_mem_addr), .msg_iovlen = count };
	if (count)
		call.arguments[1] = transfer->shape == MESSAGE ? mem_addr : vector_mem_addr;
	tk_tracee_continue_call(tid, tracee, &call,
	                        (struct tk_span){ mem_addr, (uint8_t *)&rest, size },
	                        tk_stack_floor(pid, tid, &tracee->regs, hints));
}
