/* inside CASE: profiles itself with libtakibi, and writes takibi.tkb. It prints the times of its
 * two parts, and fails if anything goes wrong. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <takibi.h>
#include <unistd.h>

#include "spin.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))
#define REFUSE(call) \
	BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM)

static void fail(const char *what)
{
	fprintf(stderr, "not %s: %s; %s\n", what, tk_last_error(), strerror(errno));
	exit(1);
}

static void forbid_the_usual_ways(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		REFUSE(SYS_perf_event_open),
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
		CHECK(system("exit 3") == 3 << 8);
		tk_recording_free(tk_stop());
	}
	CHECK(!tk_start(options) && count_descriptors() == descriptors);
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
		work(0.05);
		execlp("sh", "sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done; exit 7",
		       NULL);
	}
	CHECK(wait(&status) > 0 && status == 7 << 8);
}

int main(int argc, char **argv)
{
	struct tk_options options = TK_OPTIONS;
	const char *name = argc > 1 ? argv[1] : "";
	pthread_t thread;

	forbid_the_usual_ways();
	if (strcmp(name, "stress") == 0) {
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
