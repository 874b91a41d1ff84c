#include "source/alloc/listener.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"

#define MAPPED_SIZE (TK_RING_HEADER_SIZE + TK_RING_SIZE)
/* Anybody can connect. */
#define MOST_CALLERS 256
#define LONGEST_SILENCE_NS (5 * TK_SECOND)

bool tk_listener_open(struct tk_listener *listener, uint64_t interval, const char *path,
                      struct tk_error *err)
{
	struct sockaddr_un address = { AF_UNIX };
	uint64_t random[2];

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return tk_fail(err, errno, "cannot name a socket for allocations");
	listener->config = (struct tk_hook_config){ interval, geteuid(), random[0] };
	snprintf(listener->config.address, sizeof(listener->config.address), "@takibi-%016" PRIx64,
	         random[1]);
	int len = snprintf(address.sun_path, sizeof(address.sun_path), "%s",
	                   path ?: listener->config.address);
	if (!path)
		*address.sun_path = '\0';
	listener->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return (listener->fd >= 0 &&
	        bind(listener->fd, (struct sockaddr *)&address,
	             (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (size_t)len)) == 0 &&
	        listen(listener->fd, SOMAXCONN) == 0) ||
	       tk_fail(err, errno, "cannot open a socket for allocations");
}

void tk_listener_close(struct tk_listener *listener)
{
	for (size_t i = 0; i < listener->callers.len; i++)
		close(listener->callers.at[i].fd);
	tk_vec_clear(&listener->callers);
	tk_close(&listener->fd);
}

/* Returns what recvmsg() does. There is room for one descriptor, and the kernel closes any more. */
static ssize_t receive_fd(int socket_fd, int *fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(*fd))];
	} control = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
		                      .msg_iovlen = 1,
		                      .msg_control = &control,
		                      .msg_controllen = CMSG_LEN(sizeof(*fd)) };
	ssize_t got = recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC);

	if (got >= 0 && control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return got;
}

/* A file that could shrink would kill us with SIGBUS. */
static struct tk_alloc_ring *map_ring(const struct tk_listener *listener, int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat file;
	uint64_t token;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) != 0 ||
	    file.st_size != MAPPED_SIZE || pread(fd, &token, sizeof(token), 0) != sizeof(token) ||
	    token != listener->config.token)
		return NULL;
	void *ring = mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring == MAP_FAILED)
		return NULL;
	madvise(ring, MAPPED_SIZE, MADV_DONTFORK);
	return ring;
}

struct tk_alloc_ring *tk_listener_take(struct tk_listener *listener, pid_t *pid)
{
	__auto_type callers = &listener->callers;

	for (int fd; callers->len < MOST_CALLERS && tk_vec_reserve(callers, callers->len + 1) &&
	             (fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;)
		callers->at[callers->len++] = (struct tk_caller){ fd, tk_now_ns() };
	for (size_t i = 0; i < callers->len;) {
		tk_auto_close int fd = -1;

		if (receive_fd(callers->at[i].fd, &fd) < 0 && errno == EAGAIN &&
		    tk_now_ns() - callers->at[i].since_ns < LONGEST_SILENCE_NS) {
			i++;
			continue;
		}
		tk_auto_close int socket_fd = callers->at[i].fd;
		struct ucred peer = { 0 };

		memmove(&callers->at[i], &callers->at[i + 1], (--callers->len - i) * sizeof(*callers->at));
		getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
		struct tk_alloc_ring *ring = peer.pid ? map_ring(listener, fd) : NULL;
		*pid = peer.pid;
		if (ring)
			return ring;
	}
	return NULL;
}

void tk_ring_release(struct tk_alloc_ring *ring)
{
	ring->is_stopped = true;
	madvise(tk_ring_at(ring, 0), TK_RING_SIZE, MADV_REMOVE);
	munmap(ring, MAPPED_SIZE);
}

void tk_hook_config_add(const struct tk_hook_config *config, struct tk_buffer *text)
{
	tk_buffer_printf(text, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s", config->interval,
	                 config->uid, config->token, config->patches, config->address);
}
