/* inside allowed|forbidden CASE [NUMBER]: profiles itself with libtakibi, and writes takibi.tkb.
 * The first word is about perf events. It prints the times of its two parts, and fails if anything
 * goes wrong. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <takibi.h>
#include <threads.h>
#include <unistd.h>

#include "spin.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))
#define ANSWER(call, answer) BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), BPF_STMT(BPF_RET, answer)
#define REFUSE(call) ANSWER(call, SECCOMP_RET_ERRNO | EPERM)

static void fail(const char *what)
{
	fprintf(stderr, "not %s: %s; %s\n", what, tk_last_error(), strerror(errno));
	exit(1);
}

static void forbid_the_usual_ways(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ANSWER(SYS_perf_event_open, SECCOMP_RET_KILL_PROCESS),
		REFUSE(SYS_ptrace),
		REFUSE(SYS_process_vm_readv),
		REFUSE(SYS_bpf),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
	             &(struct sock_fprog){ sizeof(rules) / sizeof(*rules), rules }));
}

INLINE void work(double seconds)
{
	for (double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;)
		STAY();
}

static KEEP void first(void)
{
	work(0.03 + drand48() * 0.06);
}

static KEEP void second(bool sleeps)
{
	if (sleeps)
		CHECK(poll(NULL, 0, 20) == 0);
	else
		work(0.02);
	STAY();
}

static KEEP void *worker(void *sleeps)
{
	clockid_t clock = sleeps ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
	double times[2] = { 0 };

	prctl(PR_SET_NAME, "worker");
	for (int round = 0; round < 25; round++) {
		uint64_t began_ns = tk_time_ns();
		double began = seconds_on(clock);

		tk_label("part", "first");
		first();
		double middle = seconds_on(clock);
		tk_label("part", NULL);
		second(sleeps);
		times[0] += middle - began;
		times[1] += seconds_on(clock) - middle;
		tk_mark("round", began_ns);
	}
	printf("{\"first\": %f, \"second\": %f}\n", times[0], times[1]);
	return NULL;
}

static void finish(void)
{
	struct tk_recording *recording = tk_stop();

	CHECK(tk_write(recording, "takibi.tkb") && tk_write(recording, "takibi.html"));
	CHECK(!tk_write(recording, "takibi.what") && strstr(tk_last_error(), "format"));
	tk_recording_free(recording);
}

static void *brief(void *nothing)
{
	work(0.0002);
	CHECK(poll(NULL, 0, 0) == 0);
	return nothing;
}

static int count_descriptors(void)
{
	int fd = dup(0);

	close(fd);
	return fd;
}

static void on_signal(__attribute__((unused)) int number)
{
}

/* Most of the time is spent near the start of a call that a signal would cut short. */
static void call_between_work(double seconds)
{
	static char bytes[3 * 4096];
	int zeros = open("/dev/zero", O_RDONLY);

	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
	     seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
		for (int i = 0; i < 100; i++)
			CHECK(read(zeros, bytes, sizeof(bytes)) == sizeof(bytes) && poll(NULL, 0, 0) == 0);
	}
	close(zeros);
}

static void stress(struct tk_options *options)
{
	int descriptors = count_descriptors();
	pthread_t thread;

	signal(SIGPROF, on_signal);
	CHECK(!tk_start(NULL) && strstr(tk_last_error(), "SIGPROF") && !tk_stop());
	signal(SIGPROF, SIG_DFL);
	for (options->frequency_hz = 10000; options->time <= TK_TIME_WALL; options->time++) {
		CHECK(tk_start(options) && !tk_start(options) && strstr(tk_last_error(), "already"));
		for (int i = 0; i < 1000; i++)
			CHECK(!pthread_create(&thread, NULL, brief, NULL) && !pthread_join(thread, NULL) &&
			      (i % 10 || poll(NULL, 0, 1) == 0));
		call_between_work(0.4);
		CHECK(system("exit 3") == 3 << 8);
		tk_recording_free(tk_stop());
	}
	CHECK(!tk_start(options) && count_descriptors() == descriptors);
	CHECK(system("! ls -l /proc/$PPID/fd | grep perf_event") == 0);
}

/* The child records by itself, and then execs in the middle of another recording. */
static void fork_and_exec(void)
{
	int status;

	CHECK(tk_start(NULL));
	if (!fork()) {
		CHECK(!tk_stop() && tk_start(NULL));
		work(0.3);
		finish();
		CHECK(tk_start(NULL));
		work(0.15);
		execlp("sh", "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; exit 7",
		       NULL);
	}
	CHECK(wait(&status) > 0 && status == 7 << 8);
}

static double spent[2];

static KEEP void in_short_thread(double seconds)
{
	SPIN_INTO(spent[0], seconds);
}

static void *short_thread(void *seconds)
{
	prctl(PR_SET_NAME, "short");
	in_short_thread(*(double *)seconds);
	return NULL;
}

static int short_c11_thread(void *seconds)
{
	return short_thread(seconds) != NULL;
}

static KEEP void in_long_thread(double seconds)
{
	SPIN_INTO(spent[1], seconds);
}

/* The threads inherit a mask that blocks every signal, as many a server's do. */
static void short_threads(double seconds)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	for (int i = 0; spent[0] < 1; i++) {
		pthread_t thread;
		thrd_t c11;

		pthread_sigmask(SIG_SETMASK, &all, &before);
		if (i % 2)
			CHECK(!pthread_create(&thread, NULL, short_thread, &seconds) &&
			      !pthread_join(thread, NULL));
		else
			CHECK(thrd_create(&c11, short_c11_thread, &seconds) == thrd_success &&
			      thrd_join(c11, NULL) == thrd_success);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
		in_long_thread(seconds);
	}
	printf("{\"in_short_thread\": %f, \"in_long_thread\": %f, \"used\": %f}\n", spent[0], spent[1],
	       seconds_on(CLOCK_PROCESS_CPUTIME_ID));
}

static KEEP void first_half(clockid_t clock, double end)
{
	while (seconds_on(clock) < end)
		STAY();
}

static KEEP void second_half(clockid_t clock, double end)
{
	while (seconds_on(clock) < end)
		STAY();
}

/* Each half is timed, since a busy machine can take more from one of them. */
static void in_step(clockid_t clock, double hz)
{
	double start = seconds_on(clock);

	for (int i = 0; spent[0] + spent[1] < 2; i++) {
		double began = seconds_on(CLOCK_THREAD_CPUTIME_ID);

		first_half(clock, start + (i + 0.5) / hz);
		double middle = seconds_on(CLOCK_THREAD_CPUTIME_ID);
		second_half(clock, start + (i + 1) / hz);
		spent[0] += middle - began;
		spent[1] += seconds_on(CLOCK_THREAD_CPUTIME_ID) - middle;
	}
	printf("{\"first_half\": %f, \"second_half\": %f}\n", spent[0], spent[1]);
}

static KEEP void in_calls(char *bytes, size_t size, int zeros)
{
	CHECK(read(zeros, bytes, size) == (ssize_t)size);
	CHECK(!madvise(bytes, size, MADV_DONTNEED));
}

static KEEP void in_faults(volatile char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i += 4096)
		bytes[i] = 1;
}

static KEEP void in_user_mode(void)
{
	COUNT_TO(1000000);
}

/* A signal in the midst of a read from /dev/zero would make it short. */
static void kernel_time(void)
{
	char *bytes = mmap(NULL, 4 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int zeros = open("/dev/zero", O_RDONLY);
	double times[3] = { 0 };

	while (times[0] + times[1] + times[2] < 2) {
		size_t size = (size_t)(1 + lrand48() % (4 << 20));
		double marks[4] = { seconds_on(CLOCK_THREAD_CPUTIME_ID) };

		in_faults(bytes, size);
		marks[1] = seconds_on(CLOCK_THREAD_CPUTIME_ID);
		in_calls(bytes, size, zeros);
		marks[2] = seconds_on(CLOCK_THREAD_CPUTIME_ID);
		in_user_mode();
		marks[3] = seconds_on(CLOCK_THREAD_CPUTIME_ID);
		for (int i = 0; i < 3; i++)
			times[i] += marks[i + 1] - marks[i];
	}
	printf("{\"in_faults\": %f, \"in_calls\": %f, \"in_user_mode\": %f}\n", times[0], times[1],
	       times[2]);
}

static void record_shares(const char *name, double number)
{
	CHECK(tk_start(NULL));
	if (strcmp(name, "short_threads") == 0)
		short_threads(number / 1000);
	else if (strcmp(name, "by_wall_clock") == 0)
		in_step(CLOCK_MONOTONIC, number);
	else if (strcmp(name, "by_cpu_clock") == 0)
		in_step(CLOCK_THREAD_CPUTIME_ID, number);
	else
		kernel_time();
	finish();
}

int main(int argc, char **argv)
{
	struct tk_options options = TK_OPTIONS;
	const char *name = argc > 2 ? argv[2] : "";
	pthread_t thread;

	if (argc > 1 && strcmp(argv[1], "forbidden") == 0)
		forbid_the_usual_ways();
	if (argc > 3) {
		record_shares(name, strtod(argv[3], NULL));
	} else if (strcmp(name, "stress") == 0) {
		stress(&options);
	} else if (strcmp(name, "fork") == 0) {
		fork_and_exec();
	} else {
		options.time = strcmp(name, "wall") == 0 ? TK_TIME_WALL : TK_TIME_CPU;
		options.frequency_hz = 199;
		CHECK(tk_start(&options));
		CHECK(!pthread_create(&thread, NULL, worker, options.time ? &options : NULL) &&
		      !pthread_join(thread, NULL));
		finish();
	}
	return 0;
}
