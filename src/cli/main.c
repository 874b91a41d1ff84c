#include <malloc.h>

#include "base/slice.h"
#include "base/util.h"
#include "cli/commands/commands.h"
#include "cli/options/perf_habits.h"
#include "cli/say.h"

static void print_help(FILE *out)
{
	fputs("takibi shows where a program spends its time.\n\n"
	      "  takibi record -- COMMAND...    profile a command, and draw a flame graph\n"
	      "  takibi record -p PID           profile a running process until Ctrl-C\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; tk_commands[i]; i++)
		fprintf(out, "  %-10s %s\n", tk_commands[i]->name, tk_commands[i]->purpose);
	fputs("\n'takibi COMMAND --help' lists a command's options.\n", out);
}

static bool is_any(const char *text, const char *a, const char *b, const char *c)
{
	return strcmp(text, a) == 0 || strcmp(text, b) == 0 || strcmp(text, c) == 0;
}

static int run_command(int argc, char **argv)
{
	for (size_t i = 0; tk_commands[i]; i++) {
		if (strcmp(argv[0], tk_commands[i]->name) == 0)
			return tk_commands[i]->run(&(struct tk_invocation){ tk_commands[i], argc, argv });
	}
	tk_say("there is no command called '%s'\n%s", argv[0],
	       tk_instead_of_perf_command(argv[0]) ?: "'takibi --help' lists them.");
	return TK_EXIT_USAGE;
}

static const struct tk_command *command_for_link(const char *path)
{
	struct tk_slice name = tk_slice_basename(tk_slice_of(path));

	tk_slice_drop_suffix(&name, ".pl");
	for (size_t i = 0; tk_commands[i]; i++) {
		if (tk_commands[i]->script && tk_slice_is(name, tk_commands[i]->script))
			return tk_commands[i];
	}
	return NULL;
}

/* Each stage allocates what the next one frees. Left to itself, glibc would hand that memory back
 * to the kernel and fault it in again, which takes a sixth of a recording's CPU time. */
static void keep_freed_memory(void)
{
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 2 * TK_MIB);
	mallopt(M_TRIM_THRESHOLD, 64 * TK_MIB);
#endif
}

int main(int argc, char **argv)
{
	keep_freed_memory();
	setvbuf(stderr, NULL, _IOLBF, 0);
	const struct tk_command *linked = argc ? command_for_link(argv[0]) : NULL;
	if (linked) {
		argv[0] = (char *)linked->script;
		return linked->run(&(struct tk_invocation){ linked, argc, argv });
	}
	if (argc < 2) {
		print_help(stderr);
		return TK_EXIT_USAGE;
	}
	if (is_any(argv[1], "--version", "-V", "version")) {
		puts("takibi " TK_VERSION);
		return TK_EXIT_OK;
	}
	if (!is_any(argv[1], "--help", "-h", "help"))
		return run_command(argc - 1, argv + 1);
	if (argc > 2)
		return run_command(2, (char *[]){ argv[2], "--help", NULL });
	print_help(stdout);
	return TK_EXIT_OK;
}
