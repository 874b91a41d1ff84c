/* The start and the end of the library that `takibi record -e alloc` preloads. */
#include <string.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "hooks/allocators.h"
#include "hooks/exec.h"
#include "hooks/python.h"
#include "hooks/ruby.h"
#include "hooks/symbols.h"

static struct {
	atomic_bool has_begun;
	atomic_bool has_started;
	struct tk_hook_config config;
	uint64_t notes;
	void (*next_exit)(int status);
} shared;

/* A shell can have a getenv() of its own. */
static const char *find_variable(void)
{
	for (char **entry = environ; *entry; entry++) {
		if (strncmp(*entry, TK_HOOK_VARIABLE "=", strlen(TK_HOOK_VARIABLE "=")) == 0)
			return *entry;
	}
	return "";
}

bool tk_preload_start(void)
{
	if (shared.has_started || !environ || atomic_exchange(&shared.has_begun, true))
		return shared.has_started;
	const char *variable = find_variable();
	tk_exec_hooks_prepare(variable);
	if (*variable &&
	    tk_hook_config_parse(&shared.config, variable + strlen(TK_HOOK_VARIABLE "=")) &&
	    (shared.notes = tk_allocators_prepare(shared.config.interval)) &&
	    tk_ring_open(&shared.config, shared.notes))
		tk_ruby_hooks_await();
	shared.has_started = true;
	return true;
}

static void after_fork(void)
{
	int saved = errno;

	if (tk_ring_forget())
		tk_ring_open(&shared.config, shared.notes);
	tk_allocators_after_fork();
	tk_ruby_hooks_after_fork();
	errno = saved;
}

/* glibc has pthread_atfork() only in a static library. */
__attribute__((constructor)) static void start(void)
{
	int (*watch_forks)(void *, void *, void (*)(void), void *) =
		tk_find_symbol("__register_atfork", true, NULL)
			?: tk_find_symbol("pthread_atfork", true, NULL);
	int saved = errno;

	shared.next_exit = tk_find_symbol("_exit", true, NULL);
	if (tk_preload_start() && tk_ring_is_open() && watch_forks) {
		watch_forks(NULL, NULL, after_fork, NULL);
		tk_python_hooks_start();
		tk_allocators_patch();
	}
	errno = saved;
}

__attribute__((destructor)) static void finish(void)
{
	tk_ring_drain();
}

__attribute__((visibility("default"))) void _exit(int status)
{
	tk_ring_drain();
	if (shared.next_exit)
		shared.next_exit(status);
	for (;;)
		syscall(SYS_exit_group, status);
}
