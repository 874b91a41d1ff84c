/* Keeps the preloaded library first in LD_PRELOAD for the programs that this one starts. Scripts
 * often set that variable to choose an allocator. An environment without this recording's variable
 * is left as it is. These run in the child of a vfork() too, so they change nothing but their own
 * stacks. */
#include "hooks/exec.h"

#include <string.h>

#include "base/util.h"
#include "hooks/ring.h"
#include "hooks/symbols.h"

#define PRELOAD "LD_PRELOAD="
/* posix_spawn() can be called on a small stack. */
#define MOST_STACK_BYTES (32 * TK_KIB)

/* All that are passed on take an environment, and at most six words. */
typedef int function(const void *, const void *, const void *, const void *, const void *,
                     const void *);

enum id {
	EXECVE,
	EXECVPE,
	POSIX_SPAWN,
	POSIX_SPAWNP,
	ID_COUNT
};

static struct {
	function *next[ID_COUNT];
	const char *own_path;
	char variable[256];
} shared;

static int find_own_path(struct dl_phdr_info *info, __attribute__((unused)) size_t size,
                         __attribute__((unused)) void *context)
{
	struct tk_loaded_object object = tk_loaded_object_of(info);

	return tk_loaded_object_is_ours(&object) && (shared.own_path = info->dlpi_name);
}

static void find_functions(void)
{
	static const char *const names[] = { "execve", "execvpe", "posix_spawn", "posix_spawnp" };

	for (size_t id = 0; id < ID_COUNT; id++)
		shared.next[id] = (function *)tk_find_symbol(names[id], true, NULL);
	dl_iterate_phdr(find_own_path, NULL);
}

/* A program can write over its environment, as it does to set its title. */
void tk_exec_hooks_prepare(const char *variable)
{
	find_functions();
	memcpy(shared.variable, variable, strnlen(variable, sizeof(shared.variable) - 1));
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static char *append(char *to, const char *text)
{
	return (char *)memcpy(to, text, strlen(text) + 1) + strlen(text);
}

static int call(enum id id, const void **words)
{
	if (id < POSIX_SPAWN)
		tk_ring_drain();
	return shared.next[id](words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* The environment has `len` entries, and `others` is what it preloads. */
static __attribute__((noinline)) int call_with_preload(enum id id, const void **words, size_t count,
                                                       size_t len, const char *others)
{
	char *fresh[MOST_STACK_BYTES / sizeof(char *)];
	char *text = (char *)&fresh[len + 2];
	const void *changed[6];
	size_t kept = 0;

	append(append(append(append(text, PRELOAD), shared.own_path), *others ? ":" : ""), others);
	for (char *const *old = words[count - 1]; *old && kept < len; old++) {
		if (!starts_with(*old, PRELOAD))
			fresh[kept++] = *old;
	}
	fresh[kept] = text;
	fresh[kept + 1] = NULL;
	for (size_t i = 0; i < TK_COUNT(changed); i++)
		changed[i] = i + 1 == count ? fresh : words[i];
	return call(id, changed);
}

/* `words` are the call's arguments, and the environment is the last of them. */
static int pass_on(enum id id, const void **words, size_t count)
{
	char *const *old = words[count - 1];
	const char *others = "";
	bool is_followed = false;
	size_t len = 0;

	if (!shared.own_path)
		find_functions();
	for (; old && old[len]; len++) {
		is_followed |= *shared.variable && strcmp(old[len], shared.variable) == 0;
		others = starts_with(old[len], PRELOAD) ? old[len] + strlen(PRELOAD) : others;
	}
	size_t size =
		(len + 2) * sizeof(*old) + sizeof(PRELOAD ":") + strlen(shared.own_path) + strlen(others);

	return is_followed && !starts_with(others, shared.own_path) && size <= MOST_STACK_BYTES
	           ? call_with_preload(id, words, count, len, others)
	           : call(id, words);
}

#define EXPORT(name, parameters) \
	int exported_##name parameters __asm__(#name) __attribute__((visibility("default"))); \
	int exported_##name parameters

typedef const void *word;

EXPORT(execve, (word path, word arguments, word environment))
{
	return pass_on(EXECVE, (word[6]){ path, arguments, environment }, 3);
}

EXPORT(execv, (word path, word arguments))
{
	return pass_on(EXECVE, (word[6]){ path, arguments, environ }, 3);
}

EXPORT(execvp, (word file, word arguments))
{
	return pass_on(EXECVPE, (word[6]){ file, arguments, environ }, 3);
}

EXPORT(posix_spawn, (word pid, word path, word actions, word how, word arguments, word environment))
{
	return pass_on(POSIX_SPAWN, (word[6]){ pid, path, actions, how, arguments, environment }, 6);
}

EXPORT(posix_spawnp,
       (word pid, word file, word actions, word how, word arguments, word environment))
{
	return pass_on(POSIX_SPAWNP, (word[6]){ pid, file, actions, how, arguments, environment }, 6);
}
