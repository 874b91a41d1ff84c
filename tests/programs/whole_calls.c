/* whole_calls KIND CALLS: makes that many large blocking transfers, none of which may be short in a
 * program without signal handlers. It prints how many were, and whether the bytes came through.
 * SIGUSR1, which stays blocked, ends it early. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define SIZE (512 << 10)
#define PIECE (SIZE / 8)

static char pattern[SIZE];
static char received[SIZE];
static struct iovec pieces[SIZE / PIECE];
static int file;

static KEEP long transfer(const char *kind, int fd)
{
	struct msghdr message = { .msg_iov = pieces, .msg_iovlen = SIZE / PIECE };
	long done;

	if (strcmp(kind, "writev") == 0)
		done = writev(fd, pieces, SIZE / PIECE);
	else if (strcmp(kind, "send") == 0)
		done = send(fd, pattern, SIZE, 0);
	else if (strcmp(kind, "sendmsg") == 0)
		done = sendmsg(fd, &message, 0);
	else if (strcmp(kind, "sendfile") == 0)
		done = sendfile(fd, file, &(off_t){ 0 }, SIZE);
	else if (strcmp(kind, "getrandom") == 0)
		done = getrandom(received, SIZE, 0);
	else if (strcmp(kind, "zero") == 0)
		done = read(file, received, SIZE);
	else
		done = write(fd, pattern, SIZE);
	STAY();
	return done;
}

/* Returns how many reads were short or wrong. A pipe's may be short. */
static int read_all(int fd, int is_pipe)
{
	int faults = 0;

	for (long at = 0, got;; at = (at + got) % SIZE) {
		got = is_pipe ? read(fd, received, SIZE - at) : recv(fd, received, SIZE - at, MSG_WAITALL);
		if (got <= 0)
			return faults + (at != 0);
		faults += (!is_pipe && got != SIZE - at) || memcmp(received, pattern + at, got) != 0;
	}
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	int is_pipe = strncmp(argv[1], "write", 5) == 0;
	long short_calls = 0;
	int ends[2];
	int status;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	for (size_t i = 0; i < SIZE; i++)
		pattern[i] = (char)(i * i >> 7);
	for (size_t i = 0; i < SIZE / PIECE; i++)
		pieces[i] = (struct iovec){ pattern + i * PIECE, PIECE };
	file = strcmp(argv[1], "zero") == 0 ? open("/dev/zero", O_RDWR) : memfd_create("pattern", 0);
	if (write(file, pattern, SIZE) != SIZE ||
	    (is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) != 0)
		return 1;
	if (!fork()) {
		close(ends[1]);
		_exit(read_all(ends[0], is_pipe) != 0);
	}
	for (long calls = strtol(argv[2], NULL, 10);
	     calls-- && !sigpending(&signals) && !sigismember(&signals, SIGUSR1);)
		short_calls += transfer(argv[1], ends[1]) != SIZE;
	close(ends[1]);
	wait(&status);
	printf("%ld short, %s\n", short_calls, status ? "damaged" : "intact");
	return 0;
}
