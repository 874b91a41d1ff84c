/* A program with a Ruby inside.
 *   embedder thread: runs it on a second thread. The first exits when standard input ends.
 *   embedder forks: keeps thousands of children asleep, and runs it for a moment in one more. */
#include <pthread.h>
#include <ruby.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define SLEEPERS 4200

static void start_ruby(void)
{
	ruby_init();
	rb_eval_string("def embedded = (n = 0; n += 1 while n < 1_000_000)");
}

static void *run_forever(__attribute__((unused)) void *nothing)
{
	RUBY_INIT_STACK;
	start_ruby();
	puts("ready");
	fflush(stdout);
	rb_eval_string("embedded while true");
	return NULL;
}

static int sleep_while_parent_lives(__attribute__((unused)) void *nothing)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return pause();
}

static int run_after_forks(void)
{
	static _Alignas(16) char stacks[SLEEPERS + 1][16384];

	RUBY_INIT_STACK;
	start_ruby();
	/* So that the forks come after the profiler has found the VM. */
	rb_eval_string("n = 0; n += 1 while n < 3_000_000");
	/* Processes that share our memory cost far less to make than copies of it. */
	for (long i = 1; i <= SLEEPERS; i++) {
		if (clone(sleep_while_parent_lives, stacks[i], CLONE_VM | SIGCHLD, NULL) < 0)
			return 1;
	}
	pid_t last = fork();
	if (!last) {
		rb_eval_string("n = 0; embedded while (n += 1) < 25");
		_exit(0);
	}
	return waitpid(last, NULL, 0) < 0;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1 && strcmp(argv[1], "forks") == 0)
		return run_after_forks();
	if (pthread_create(&thread, NULL, run_forever, NULL) != 0)
		return 1;
	getchar();
	pthread_exit(NULL);
}
