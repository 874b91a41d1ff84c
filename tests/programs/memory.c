/* memory NAME [NUMBER]: one way of using memory. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE static __attribute__((noinline)) void
#define MIB ((size_t)1 << 20)
#define KEEP(call) (sink = (call))

static void *volatile sink;
static void *volatile nothing;
static long number;

static void rest_ms(long ms)
{
	nanosleep(&(struct timespec){ ms / 1000, ms % 1000 * 1000000 }, NULL);
}

static void wait_for_line(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

/* Each allocates twice, and keeps the second. */
#define TWICE(name, call) \
	SITE name(void) \
	{ \
		free(KEEP(call)); \
		KEEP(call); \
	}

static inline __attribute__((always_inline)) void *aligned(size_t size)
{
	void *block = NULL;

	return posix_memalign(&block, 64, size) ? NULL : block;
}

TWICE(by_malloc, malloc(1001))
TWICE(by_calloc, calloc(2, 1001))
TWICE(by_realloc, realloc(nothing, 3003))
TWICE(by_posix_memalign, aligned(4004))
TWICE(by_aligned_alloc, aligned_alloc(64, 6400))
TWICE(by_memalign, memalign(64, 7007))

SITE by_growing(void)
{
	KEEP(realloc(KEEP(malloc(10)), 100000));
	if (realloc(sink, (size_t)PTRDIFF_MAX - (size_t)nothing))
		abort();
}

static void family(void)
{
	by_malloc();
	by_calloc();
	by_realloc();
	by_posix_memalign();
	by_aligned_alloc();
	by_memalign();
	by_growing();
}

SITE fill_cache(void)
{
	KEEP(malloc(300 * MIB));
}

SITE leak(void)
{
	KEEP(memset(KEEP(malloc(MIB / 4)), 1, MIB / 4));
}

SITE churn(void)
{
	for (int i = 0; i < 200; i++)
		free(KEEP(malloc(10000)));
}

SITE spike(void)
{
	free(KEEP(malloc(1000 * MIB)));
}

/* What it holds stays the same in size, but not in age. */
SITE turn_over(void)
{
	static void *volatile queue[40];
	static size_t next;

	free(queue[next % 40]);
	queue[next++ % 40] = malloc(MIB);
}

static void story(void)
{
	fill_cache();
	for (int round = 0; round < number; round++) {
		leak();
		churn();
		turn_over();
		if (round == 10)
			spike();
		rest_ms(2);
	}
}

static void story_on_request(void)
{
	wait_for_line();
	story();
}

SITE map_and_trim(void)
{
	char *start = mmap(NULL, 100 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	munmap(start + 10 * MIB, 20 * MIB);
	munmap(start + 25 * MIB, 15 * MIB);
	KEEP(mmap(start + 90 * MIB, 10 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
	          0));
}

SITE map_and_grow(void)
{
	void *start = mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	KEEP(mremap(start, 8 * MIB, 24 * MIB, MREMAP_MAYMOVE));
}

static void mappings(void)
{
	map_and_trim();
	map_and_grow();
}

/* So large that each is sampled. */
#define LARGE(name, mib) \
	SITE name(void) \
	{ \
		KEEP(malloc((mib)*MIB)); \
	}
LARGE(before_fork, 20)
LARGE(in_child, 30)
LARGE(before_exec, 40)
LARGE(after_exec, 50)
LARGE(daemon_frees, 60)
LARGE(on_other_stack, 70)

static void forks(void)
{
	before_fork();
	void *parents = sink;
	for (int i = 0; i < 3; i++) {
		if (!fork()) {
			free(parents);
			in_child();
			_exit(0);
		}
		wait(NULL);
	}
	before_exec();
	if (!number)
		return;
	execl("/proc/self/exe", "memory", "execed", NULL);
}

/* As a shell would, a process in between waits for the daemon. */
static void become_daemon(void)
{
	int ends[2];

	if (pipe(ends) || fork()) {
		close(ends[1]);
		(void)!read(ends[0], &(char){ 0 }, 1);
		return;
	}
	pid_t parent = getpid();
	before_fork();
	daemon_frees();
	if (fork())
		_exit(0);
	while (getppid() == parent)
		rest_ms(1);
	rest_ms(300);
	free(sink);
	_exit(0);
}

#ifdef __GLIBC__
/* Right above its stack there is a page that cannot be read. */
static void coroutine(void)
{
	char *stack = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ucontext_t outer;
	ucontext_t inner;

	mprotect(stack + 65536, 4096, PROT_NONE);
	getcontext(&inner);
	inner.uc_stack = (stack_t){ stack, 0, 65536 };
	inner.uc_link = &outer;
	makecontext(&inner, on_other_stack, 0);
	swapcontext(&outer, &inner);
}

static void *run_coroutine(void *unused)
{
	coroutine();
	return unused;
}

static void coroutines(void)
{
	pthread_t thread;

	coroutine();
	pthread_create(&thread, NULL, run_coroutine, NULL);
	pthread_join(thread, NULL);
}
#endif

static void *swap_blocks(void *unused)
{
	static void *shelf[64];

	for (long i = 0; i < number; i++)
		free(__atomic_exchange_n(&shelf[i * 7 % 64], malloc(16 + (size_t)i % 5000),
		                         __ATOMIC_ACQ_REL));
	for (int i = 0; i < 64; i++)
		free(__atomic_exchange_n(&shelf[i], NULL, __ATOMIC_ACQ_REL));
	return unused;
}

/* Most blocks are freed by another thread than their own. */
static void threads(void)
{
	pthread_t all[8];

	for (int i = 0; i < 8; i++)
		pthread_create(&all[i], NULL, swap_blocks, NULL);
	for (int i = 0; i < 8; i++)
		pthread_join(all[i], NULL);
}

SITE hoard(void **blocks)
{
	for (long i = 0; i < number; i++)
		blocks[i] = malloc(16);
}

static void free_on_request(void)
{
	void **blocks = calloc((size_t)number, sizeof(*blocks));

	hoard(blocks);
	wait_for_line();
	for (long i = 0; i < number; i++)
		free(blocks[i]);
	free(blocks);
	wait_for_line();
	after_exec();
}

SITE move_break(void)
{
	for (int i = 0; i < 200; i++)
		memset(sbrk((intptr_t)MIB), 1, MIB);
	rest_ms(300);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* These two print the nanoseconds that a turn takes. */
static void loop(void)
{
	double began_ns = now_ns();

	for (long i = 0; i < number; i++)
		free(KEEP(malloc(16 + (size_t)i % 64 * 16)));
	printf("%f\n", (now_ns() - began_ns) / (double)number);
}

static void touch_on_request(void)
{
	char *pages = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	wait_for_line();
	double began_ns = now_ns();
	for (long i = 0; i < number; i++) {
		pages[i % 256 * 4096] = 1;
		if (i % 256 == 255)
			madvise(pages, MIB, MADV_DONTNEED);
	}
	printf("%f\n", (now_ns() - began_ns) / (double)number);
}

static void loop_on_request(void)
{
	wait_for_line();
	loop();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		{ "family", family },
		{ "story", story },
		{ "story-on-request", story_on_request },
		{ "mappings", mappings },
		{ "forks", forks },
		{ "execed", after_exec },
		{ "daemon", become_daemon },
#ifdef __GLIBC__
		{ "coroutines", coroutines },
#endif
		{ "threads", threads },
		{ "free-on-request", free_on_request },
		{ "break", move_break },
		{ "touch-on-request", touch_on_request },
		{ "loop", loop },
		{ "loop-on-request", loop_on_request },
	};

	number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (strcmp(argv[1], ways[i].name) == 0) {
			ways[i].run();
			return 0;
		}
	}
	return 2;
}
