/* describe man|bash|zsh|fish: prints the manual page or a shell's completions. The build runs it.
 * It is linked with the commands, and gets their option tables as --help does. */
#include "base/text.h"
#include "base/util.h"
#include "cli/commands/commands.h"
#include "cli/say.h"

#define SPECIAL_IN_QUOTES "\"$\\"

enum shell {
	BASH,
	ZSH,
	FISH,
};

static void print_quoted(const char *text)
{
	putchar('"');
	for (; *text; text++)
		printf("%s%c", strchr(SPECIAL_IN_QUOTES, *text) ? "\\" : "", *text);
	putchar('"');
}

/* Prints how the shell is to complete an option's argument. */
static void print_completer(const char *argument, enum shell shell)
{
	static const char *const around_choices[][2] = {
		[BASH] = { "-W '", "'" },
		[ZSH] = { "(", ")" },
		[FISH] = { "-x -a '", "'" },
	};
	static const struct {
		const char *start;
		const char *completers[3];
	} kinds[] = {
		{ "FILE", { "-f", "_files", "-r" } },
		{ "DIR", { "-d", "_files -/", "-x -a '(__fish_complete_directories)'" } },
		{ "PID",
		  { "-W \"$(cd /proc && echo [0-9]*)\"", "_pids", "-x -a '(__fish_complete_pids)'" } },
		{ "", { "-W ''", " ", "-x" } },
	};
	size_t i = 0;

	if (!argument[strspn(argument, "abcdefghijklmnopqrstuvwxyz|")]) {
		fputs(around_choices[shell][0], stdout);
		for (; *argument; argument++)
			putchar(*argument == '|' ? ' ' : *argument);
		fputs(around_choices[shell][1], stdout);
		return;
	}
	while (!tk_starts_with(argument, kinds[i].start))
		i++;
	fputs(kinds[i].completers[shell], stdout);
}

static void for_each_command(tk_explainer *explain)
{
	for (const struct tk_command *const *command = tk_commands; *command; command++) {
		char *words[] = { (char *)(*command)->name, "--help", NULL };

		(*command)->run(&(struct tk_invocation){ *command, 2, words, explain });
	}
}

/* A line that starts with a dot or an apostrophe would be a request. */
static void print_roff(const char *before, const char *text, size_t len, const char *after)
{
	fputs(before, stdout);
	for (size_t i = 0; i < len && text[i]; i++) {
		if (strchr(".'", text[i]) && (!i || text[i - 1] == '\n'))
			fputs("\\&", stdout);
		printf("%s%c", strchr("-\\", text[i]) ? "\\" : "", text[i] == '\\' ? 'e' : text[i]);
	}
	fputs(after, stdout);
}

static void print_man_section(const struct tk_command *command,
                              const struct tk_option *const *options)
{
	const char *about = strstr(command->usage, "\n\n") ?: strchr(command->usage, '\0');

	printf(".SS %s\n", command->name);
	print_roff(".nf\n", command->usage, (size_t)(about - command->usage), "\n.fi\n");
	print_roff(".PP\n", about + strspn(about, "\n"), SIZE_MAX, "\n");
	for (const struct tk_option *option; (option = *options); options++) {
		fputs(".TP\n\\fB", stdout);
		if (option->id < TK_LONG_ONLY)
			printf("\\-%c, ", option->id);
		print_roff("\\-\\-", option->name, SIZE_MAX, "\\fR ");
		print_roff("\\fI", option->argument ?: "", SIZE_MAX, "\\fR\n");
		print_roff("", option->help, SIZE_MAX, "\n");
	}
	puts(".PP\nFor example:\n.RS\n.nf");
	for (const char *const *example = command->examples; *example; example++)
		print_roff("takibi ", *example, SIZE_MAX, "\n");
	puts(".fi\n.RE");
}

static void print_man(void)
{
	puts(".TH TAKIBI 1 \"\" \"takibi " TK_VERSION "\" \"User Commands\"\n"
	     ".SH NAME\ntakibi \\- a sampling profiler for native, Python, Node.js, Ruby and Java "
	     "programs\n"
	     ".SH SYNOPSIS\n.B takibi\n.I COMMAND\n.RI [ OPTIONS ]\n"
	     ".SH DESCRIPTION\n"
	     "takibi turns a running program into a flame graph, with no rebuild and no restart.\n"
	     ".B takibi \\-\\-version\nprints its version.\n"
	     ".SH COMMANDS");
	for_each_command(print_man_section);
	puts(".SH EXIT STATUS\n"
	     "\\fBrecord\\fR and \\fBagent\\fR exit with the command's status, with 125 if takibi\n"
	     "failed, and with 126 or 127 if the command could not be run. The others exit with 1\n"
	     "after a failure, and with 2 for a wrong command line.\n"
	     "\\fBdiff \\-\\-fail\\-above\\fR exits with 3 when it trips.\n"
	     ".SH SEE ALSO\nThe manual, in\n.IR share/doc/takibi/docs .");
}

static void print_bash_cases(const struct tk_command *command,
                             const struct tk_option *const *options)
{
	for (const struct tk_option *const *at = options, *option; (option = *at); at++) {
		if (!option->argument)
			continue;
		printf("\t*' %s --%s '*", command->name, option->name);
		if (option->id < TK_LONG_ONLY)
			printf(" | *' %s -%c '*", command->name, option->id);
		fputs(") how=(", stdout);
		print_completer(option->argument, BASH);
		puts(") ;;");
	}
	printf("\t*[0-9]' %s '*' -'*) how=(-W '", command->name);
	for (; *options; options++)
		printf(" --%s", (*options)->name);
	puts("') ;;");
}

static void print_bash(void)
{
	fputs("_takibi() {\n"
	      "\tlocal word=${COMP_WORDS[COMP_CWORD]} how=(-f) i\n"
	      "\tfor ((i = 2; i < COMP_CWORD; i++)); do\n"
	      "\t\t[[ ${COMP_WORDS[i]} == -- ]] || continue\n"
	      "\t\t((i + 1 < COMP_CWORD)) || how=(-c)\n"
	      "\t\tmapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$word\")\n"
	      "\t\treturn\n"
	      "\tdone\n"
	      "\tcase \"$COMP_CWORD ${COMP_WORDS[1]} ${COMP_WORDS[COMP_CWORD - 1]} $word\" in\n"
	      "\t'1 '*) how=(-W '",
	      stdout);
	for (size_t i = 0; tk_commands[i]; i++)
		printf("%s ", tk_commands[i]->name);
	puts("--help --version') ;;");
	for_each_command(print_bash_cases);
	puts("\tesac\n"
	     "\tmapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$word\")\n"
	     "}\n"
	     "complete -o filenames -F _takibi takibi");
}

/* _arguments wants a backslash before these, and the double quotes around want that doubled. */
static void print_zsh_text(const char *text)
{
	for (; *text; text++)
		printf("%s%s%c", strchr("[]:", *text) ? "\\\\" : "",
		       strchr(SPECIAL_IN_QUOTES, *text) ? "\\" : "", *text);
}

static void print_zsh_spec(const char *hyphens, const char *name, const struct tk_option *option)
{
	printf("\t\"*%s%s[", hyphens, name);
	print_zsh_text(option->help);
	putchar(']');
	if (option->argument) {
		putchar(':');
		print_zsh_text(option->argument);
		putchar(':');
		print_completer(option->argument, ZSH);
	}
	puts("\" \\");
}

static void print_zsh_case(const struct tk_command *command, const struct tk_option *const *options)
{
	printf("%s) _arguments -s \\\n", command->name);
	for (const struct tk_option *option; (option = *options); options++) {
		print_zsh_spec("--", option->name, option);
		if (option->id < TK_LONG_ONLY)
			print_zsh_spec("-", (char[]){ (char)option->id, '\0' }, option);
	}
	puts("\t'*:file:_files' ;;");
}

static void print_zsh(void)
{
	puts("#compdef takibi\nif ((CURRENT == 2)); then\n\tlocal -a names=(");
	for (size_t i = 0; tk_commands[i]; i++) {
		printf("\t\t%s:", tk_commands[i]->name);
		print_quoted(tk_commands[i]->purpose);
		putchar('\n');
	}
	puts("\t)\n\t_describe command names\n\treturn\nfi\n"
	     "local end=${words[(i)--]}\n"
	     "if ((end < CURRENT)); then\n"
	     "\tshift $end words\n\t((CURRENT -= end))\n\t_normal\n\treturn\nfi\n"
	     "shift words\n((CURRENT--))\ncase $words[1] in");
	for_each_command(print_zsh_case);
	puts("esac");
}

static void print_fish_lines(const struct tk_command *command,
                             const struct tk_option *const *options)
{
	printf("complete -c takibi -n __fish_use_subcommand -f -a %s -d ", command->name);
	print_quoted(command->purpose);
	for (const struct tk_option *option; (option = *options); options++) {
		printf("\ncomplete -c takibi -n '__fish_seen_subcommand_from %s'", command->name);
		if (option->id < TK_LONG_ONLY)
			printf(" -s %c", option->id);
		printf(" -l %s%s", option->name, option->argument ? " " : "");
		if (option->argument)
			print_completer(option->argument, FISH);
		fputs(" -d ", stdout);
		print_quoted(option->help);
	}
	putchar('\n');
}

static void print_fish(void)
{
	for_each_command(print_fish_lines);
}

int main(int argc, char **argv)
{
	static const char *const kinds[] = { "man", "bash", "zsh", "fish", NULL };
	static void (*const printers[])(void) = { print_man, print_bash, print_zsh, print_fish };
	struct tk_error err = { 0 };
	unsigned kind;

	if (!tk_parse_choice(argc == 2 ? argv[1] : "", kinds, &kind, &err))
		return tk_exit_with(&err, TK_EXIT_USAGE);
	printers[kind]();
	return tk_flush_results(&err) ? TK_EXIT_OK : tk_exit_with(&err, TK_EXIT_FAILURE);
}
