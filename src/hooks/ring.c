#include "hooks/ring.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/util.h"

#define MAPPED_SIZE (TK_RING_HEADER_SIZE + TK_RING_SIZE)
/* The rest is kept for frees, since a lost one would look like a leak. */
#define ROOM_FOR_SAMPLES (TK_RING_SIZE / 4 * 3)
#define LONGEST_WAIT_FOR_RECIPE_NS TK_SECOND
#define NAP_NS 200000
/* How long takibi may read nothing before a thread stops waiting, and before the process gives up.
 */
#define PATIENCE_NS (200 * TK_MS)
#define EXACT_PATIENCE_NS (2 * TK_SECOND)
#define GIVE_UP_NS (60 * TK_SECOND)

_Atomic uint32_t tk_ring_generation;

static struct {
	struct tk_alloc_ring *_Atomic ring;
	atomic_int users;
	atomic_bool is_over;
	uint64_t interval;
	pid_t pid;
	pid_t parent_pid;
	struct tk_recipe parents_recipe;
	/* How far takibi had come when a thread last had to wait, and since when. */
	_Atomic uint64_t stalled_at;
	_Atomic uint64_t stalled_ns;
} shared;

bool tk_hook_config_parse(struct tk_hook_config *config, const char *text)
{
	uint64_t *numbers[] = { &config->interval, &config->uid, &config->token, &config->patches };

	for (size_t i = 0; i < TK_COUNT(numbers); i++) {
		for (*numbers[i] = 0; *text >= '0' && *text <= '9'; text++)
			*numbers[i] = *numbers[i] * 10 + (uint64_t)(*text - '0');
		if (*text++ != ',')
			return false;
	}
	if (strlen(text) >= sizeof(config->address))
		return false;
	memcpy(config->address, text, strlen(text) + 1);
	return true;
}

static void nap(void)
{
	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = NAP_NS }, NULL);
}

static void *map(size_t size, int flags, int fd)
{
	long address = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	return address == -1 ? NULL : tk_map_pointer((uint64_t)address);
}

void *tk_hook_map(size_t size)
{
	return map(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

static void close_fd(int *fd)
{
	if (*fd >= 0)
		syscall(SYS_close, *fd);
}

/* Once takibi has gone, anybody can take the socket's name. */
static bool connect_to(int fd, const struct tk_hook_config *config)
{
	struct sockaddr_un address = { AF_UNIX };
	size_t len = strlen(config->address);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	memcpy(address.sun_path, config->address, len);
	if (*address.sun_path == '@')
		*address.sun_path = '\0';
	return syscall(SYS_connect, fd, &address, offsetof(struct sockaddr_un, sun_path) + len) == 0 &&
	       syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (peer.uid == config->uid || config->uid > UINT32_MAX);
}

static bool send_fd(int socket_fd, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} control = {
		{ .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS }
	};
	struct msghdr message = { .msg_iov = &(struct iovec){ "", 1 },
		                      .msg_iovlen = 1,
		                      .msg_control = &control,
		                      .msg_controllen = sizeof(control) };

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	return syscall(SYS_sendmsg, socket_fd, &message, MSG_NOSIGNAL) == 1;
}

/* A file that is above the limit brings SIGXFSZ. */
static bool size_file(int fd)
{
	struct rlimit limit;

	return syscall(SYS_getrlimit, RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= MAPPED_SIZE &&
	       syscall(SYS_ftruncate, fd, MAPPED_SIZE) == 0 &&
	       syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0;
}

bool tk_ring_open(const struct tk_hook_config *config, uint64_t notes)
{
	tk_auto(close_fd) int socket_fd =
		(int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	tk_auto(close_fd) int fd =
		(int)syscall(SYS_memfd_create, "takibi-alloc", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct tk_alloc_ring *ring = size_file(fd) ? map(MAPPED_SIZE, MAP_SHARED, fd) : NULL;

	tk_ring_close();
	if (!ring)
		return false;
	syscall(SYS_madvise, ring, MAPPED_SIZE, MADV_DONTDUMP);
	shared.pid = (pid_t)syscall(SYS_getpid);
	ring->token = config->token;
	ring->pid = (uint32_t)shared.pid;
	ring->parent_pid = (uint32_t)shared.parent_pid;
	ring->opened_ns = tk_now_ns();
	ring->notes = notes;
	if ((ring->recipe = shared.parents_recipe).vm_mem_addr)
		ring->recipe_state = TK_RING_RECIPE_READY;
	if (!connect_to(socket_fd, config) || !send_fd(socket_fd, fd)) {
		syscall(SYS_munmap, ring, MAPPED_SIZE);
		return false;
	}
	shared.interval = config->interval;
	shared.stalled_at = UINT64_MAX;
	shared.is_over = false;
	tk_ring_generation++;
	shared.ring = ring;
	return true;
}

/* A thread that never leaves, as after a jump out of a signal handler, costs only the mapping. */
void tk_ring_close(void)
{
	struct tk_alloc_ring *ring = atomic_exchange(&shared.ring, NULL);

	for (int naps = 0; ring && shared.users && naps < 100; naps++)
		nap();
	if (ring && !shared.users)
		syscall(SYS_munmap, ring, MAPPED_SIZE);
}

bool tk_ring_forget(void)
{
	bool was_open = shared.ring && !shared.is_over;

	shared.users = 0;
	shared.parent_pid = shared.pid;
	if (was_open)
		shared.parents_recipe = shared.ring->recipe;
	tk_ring_close();
	return was_open;
}

static struct tk_alloc_ring *hold(void)
{
	if (!atomic_load_explicit(&shared.ring, memory_order_relaxed))
		return NULL;
	shared.users++;
	struct tk_alloc_ring *ring = shared.ring;
	if (ring && ring->is_stopped)
		shared.is_over = true;
	if (ring && !shared.is_over)
		return ring;
	shared.users--;
	return NULL;
}

/* A child of vfork() or of a bare clone() has run no handler, and still has its parent's ring. */
struct tk_alloc_ring *tk_ring_enter(void)
{
	struct tk_alloc_ring *ring = hold();

	if (!ring || syscall(SYS_getpid) == shared.pid)
		return ring;
	shared.users--;
	return NULL;
}

void tk_ring_leave(void)
{
	shared.users--;
}

bool tk_ring_is_open(void)
{
	if (shared.is_over && shared.ring) {
		int saved = errno;

		tk_ring_close();
		errno = saved;
	}
	return shared.ring;
}

uint64_t tk_ring_interval(void)
{
	return shared.interval;
}

/* False once takibi has stayed at this point for too long. */
static bool wait_at(struct tk_alloc_ring *ring, uint64_t progress)
{
	uint64_t now_ns = tk_now_ns();

	if (shared.stalled_at != progress) {
		shared.stalled_ns = now_ns;
		shared.stalled_at = progress;
	}
	int64_t waited_ns = (int64_t)(now_ns - shared.stalled_ns);
	if (waited_ns > (int64_t)GIVE_UP_NS) {
		ring->notes |= TK_RING_IS_ABANDONED;
		shared.is_over = true;
	}
	if (ring->is_stopped ||
	    waited_ns > (int64_t)(shared.interval ? PATIENCE_NS : EXACT_PATIENCE_NS))
		return false;
	nap();
	return true;
}

static struct tk_ring_record *begin(struct tk_alloc_ring *ring, uint64_t position, uint64_t size,
                                    enum tk_ring_record_type type)
{
	struct tk_ring_record *record = tk_ring_at(ring, position);

	record->size = (uint32_t)size;
	record->type = type;
	return record;
}

struct tk_ring_record *tk_ring_reserve(struct tk_alloc_ring *ring, enum tk_ring_record_type type,
                                       size_t size, uint64_t *position)
{
	int64_t room = type == TK_RING_SAMPLE ? ROOM_FOR_SAMPLES : TK_RING_SIZE;
	uint64_t head = ring->head;
	uint64_t padding;

	size = (size + TK_RING_ALIGNMENT - 1) & ~(size_t)(TK_RING_ALIGNMENT - 1);
	for (;;) {
		uint64_t tail = ring->tail;
		uint64_t before_end = TK_RING_SIZE - head % TK_RING_SIZE;

		padding = size > before_end ? before_end : 0;
		if ((int64_t)(head + padding + size - tail) <= room) {
			if (atomic_compare_exchange_weak(&ring->head, &head, head + padding + size))
				break;
		} else if (wait_at(ring, tail)) {
			head = ring->head;
		} else {
			return NULL;
		}
	}
	if (padding)
		tk_ring_commit(begin(ring, head, padding, TK_RING_PADDING), head);
	*position = head + padding;
	return begin(ring, *position, size, type);
}

void tk_ring_commit(struct tk_ring_record *record, uint64_t position)
{
	record->time_ns = tk_now_ns();
	atomic_store_explicit(&record->tag, ~position, memory_order_release);
}

void tk_ring_tell(struct tk_heap_change change)
{
	int saved = errno;
	struct tk_alloc_ring *ring = tk_ring_enter();
	const char *name = change.class_name ?: "";
	uint64_t position;

	if (!ring)
		return;
	struct tk_ring_change *told = (struct tk_ring_change *)tk_ring_reserve(
		ring, TK_RING_CHANGE, sizeof(*told) + strlen(name) + 1, &position);
	if (told) {
		told->type = change.type;
		told->id = change.id;
		told->size = change.size;
		told->mem_addr = change.mem_addr;
		memcpy(told + 1, name, strlen(name) + 1);
		tk_ring_commit(&told->record, position);
	} else if (change.type != TK_HEAP_CLASS && change.type != TK_HEAP_COLLECTED) {
		ring->lost_frees++;
	}
	tk_ring_leave();
	errno = saved;
}

void tk_ring_note(enum tk_ring_note note)
{
	struct tk_alloc_ring *ring = tk_ring_enter();

	if (!ring)
		return;
	ring->notes |= note;
	tk_ring_leave();
}

void tk_ring_await_recipe(void)
{
	struct tk_alloc_ring *ring = tk_ring_enter();

	if (!ring)
		return;
	for (uint64_t until_ns = tk_now_ns() + LONGEST_WAIT_FOR_RECIPE_NS;
	     !ring->recipe_state && !ring->is_stopped && tk_now_ns() < until_ns;)
		nap();
	tk_ring_leave();
}

void tk_ring_drain(void)
{
	int saved = errno;
	struct tk_alloc_ring *ring = tk_ring_enter();

	if (!ring)
		return;
	for (uint64_t end = ring->head; ring->unwound < end && !ring->may_exit_at_once &&
	                                wait_at(ring, TK_MIN(ring->tail, end) + 1);)
		continue;
	tk_ring_leave();
	errno = saved;
}
