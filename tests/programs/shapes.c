/* shapes NAME SECONDS [ARGUMENT]: spends its time under one kind of awkward stack. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static double seconds;
static long argument;
static char **arguments;

static KEEP void leaf(void)
{
	SPIN(seconds);
}

static KEEP void plain(void)
{
	leaf();
	STAY();
}

/* Most of its pages are never touched, so they do not exist. */
static KEEP void big_frame(void)
{
	volatile char buffer[100000];

	buffer[0] = 1;
	leaf();
	buffer[1] = buffer[0];
}

static KEEP void descend(long depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		leaf();
	STAY();
}

static KEEP void recursion(void)
{
	descend(argument);
	STAY();
}

/* gcc describes this frame with DWARF expressions. */
static KEEP void realigned(void)
{
	_Alignas(128) volatile char aligned[128];
	volatile char *sized = alloca((size_t)argument + 100);

	aligned[0] = sized[0] = 1;
	leaf();
	sized[1] = aligned[0];
}

static KEEP void *worker(void *unused)
{
	prctl(PR_SET_NAME, "worker");
	leaf();
	STAY();
	return unused;
}

static KEEP void threads(void)
{
	for (long i = 0; i < argument; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, worker, NULL);
		pthread_join(thread, NULL);
	}
}

static KEEP void *exec_again(void *unused)
{
	execl("/proc/self/exe", arguments[0], "plain", arguments[2], NULL);
	return unused;
}

static KEEP void thread_execs(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, exec_again, NULL);
	pthread_join(thread, NULL);
}

static KEEP void *spin_for_ever(void *unused)
{
	for (;;)
		COUNT_TO(1000000);
	return unused;
}

static KEEP void *exec_once_less(void *unused)
{
	char left[24];

	leaf();
	snprintf(left, sizeof(left), "%ld", argument - 1);
	if (argument)
		execl("/proc/self/exe", arguments[0], arguments[1], arguments[2], left, NULL);
	exit(0);
	return unused;
}

/* So many times, from its first thread and another by turns. Each kills threads that wait for a
 * CPU. */
static KEEP void execs_among_threads(void)
{
	pthread_t thread;

	for (int i = 0; i < 6; i++)
		pthread_create(&thread, NULL, spin_for_ever, NULL);
	if (argument % 2)
		exec_once_less(NULL);
	pthread_create(&thread, NULL, exec_once_less, NULL);
	spin_for_ever(NULL);
}

static KEEP void main_exits_first(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, worker, NULL);
	pthread_exit(NULL);
}

static KEEP void forks(void)
{
	if (fork() == 0) {
		leaf();
		_exit(0);
	}
	wait(NULL);
	STAY();
}

/* Its return address waits in a register, since the child uses the stack. */
static KEEP void vforks(void)
{
	if (vfork() == 0) {
		/* NOLINTNEXTLINE(clang-analyzer-unix.Vfork): only a slow child keeps it waiting. */
		usleep((useconds_t)(seconds * 1e6));
		_exit(0);
	}
	wait(NULL);
	STAY();
}

static volatile sig_atomic_t handled;

static KEEP void handler(int number)
{
	leaf();
	handled = number;
}

static KEEP void interrupted(void)
{
	/* In CPU time, so that it cannot come before the call has returned. */
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 20000 }, NULL);
	while (!handled)
		continue;
}

static KEEP void in_handler(void)
{
	static char room[1 << 16];
	stack_t alternate = { .ss_sp = room, .ss_size = sizeof(room) };
	struct sigaction action = { .sa_handler = handler, .sa_flags = argument ? SA_ONSTACK : 0 };

	sigaltstack(&alternate, NULL);
	sigaction(SIGVTALRM, &action, NULL);
	interrupted();
	STAY();
}

static KEEP void reads_the_clock(void)
{
	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
	     seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
		for (int i = 0; i < 10000; i++)
			seconds_on(CLOCK_MONOTONIC);
	}
}

static KEEP void calls_libc(void)
{
	static volatile long sum;

	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
	     seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
		for (long i = 0; i < 100000; i++)
			sum += labs(i);
	}
}

static KEEP void makes_system_calls(void)
{
	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
	     seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
		void *memory =
			mmap(NULL, 1 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		munmap(memory, 1 << 20);
	}
}

static KEEP void touches_pages(void)
{
	volatile char *memory =
		mmap(NULL, (size_t)argument * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, (size_t)argument * 4096, MADV_NOHUGEPAGE);
	for (long i = 0; i < argument; i++)
		memory[i * 4096] = 1;
}

#ifdef __aarch64__
/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
static const unsigned calls_argument[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
	                                       0xd65f03c0 };
#else
/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const char calls_argument[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
#endif

static KEEP void generated_code(void)
{
	void *page = mmap(NULL, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	((void (*)(void (*)(void)))memcpy(page, calls_argument, sizeof(calls_argument)))(leaf);
	STAY();
}

/* Each page becomes code a while after its last fault. */
static KEEP void sealed_code(void)
{
	for (int i = 0; i < 2; i++) {
		void *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		memcpy(page, calls_argument, sizeof(calls_argument));
		SPIN(0.02);
		mprotect(page, 4096, PROT_READ | PROT_EXEC);
		((void (*)(void (*)(void)))page)(leaf);
		STAY();
	}
}

static KEEP void warm_up(void)
{
	SPIN((double)argument / 1000);
}

static KEEP void phases(void)
{
	warm_up();
	leaf();
	STAY();
}

static KEEP void *sleeper(void *unused)
{
	pause();
	STAY();
	return unused;
}

static KEEP void sleepers(void)
{
	for (long i = 0; i < argument; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, sleeper, NULL);
	usleep((useconds_t)(seconds * 1e6));
	STAY();
}

static KEEP void becomes_a_daemon(void)
{
	for (int generation = 0; generation < 2; generation++)
		if (fork())
			return;
	leaf();
	STAY();
}

static KEEP void crashes(void)
{
	leaf();
	raise(SIGSEGV);
	STAY();
}

int main(int argc, char **argv)
{
#define SHAPE(name) \
	{ \
#name, name \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		SHAPE(plain),
		SHAPE(big_frame),
		SHAPE(recursion),
		SHAPE(realigned),
		SHAPE(threads),
		SHAPE(thread_execs),
		SHAPE(execs_among_threads),
		SHAPE(main_exits_first),
		SHAPE(forks),
		SHAPE(vforks),
		SHAPE(in_handler),
		SHAPE(reads_the_clock),
		SHAPE(makes_system_calls),
		SHAPE(touches_pages),
		SHAPE(generated_code),
		SHAPE(sealed_code),
		SHAPE(phases),
		SHAPE(calls_libc),
		SHAPE(crashes),
		SHAPE(sleepers),
		SHAPE(becomes_a_daemon),
	};

	for (size_t i = 0; argc > 2 && i < sizeof(shapes) / sizeof(shapes[0]); i++) {
		if (strcmp(argv[1], shapes[i].name) != 0)
			continue;
		arguments = argv;
		seconds = strtod(argv[2], NULL);
		argument = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
		printf("%d\n", getpid());
		fflush(stdout);
		shapes[i].run();
		return 0;
	}
	return 2;
}
