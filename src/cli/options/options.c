#include "cli/options/options.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/util.h"
#include "cli/options/perf_habits.h"
#include "cli/say.h"

#define MAX_OPTIONS 80
#define LONGEST_DURATION_S 1e9
/* What getopt returns for the long option at index 0. */
#define FIRST_LONG 1000

static const struct tk_option help_option = { 'h', "help", NULL, "show this text" };

struct parser {
	const struct tk_option *options[MAX_OPTIONS + 1];
	const struct tk_option_group *groups[MAX_OPTIONS];
	size_t count;
	char optional_time;
	struct option long_options[MAX_OPTIONS + 1];
	char letters[3 * MAX_OPTIONS + 3];
};

static void add_option(struct parser *parser, const struct tk_option *option,
                       const struct tk_option_group *group)
{
	char *letter = strchr(parser->letters, '\0');
	size_t i = parser->count++;

	parser->options[i] = option;
	parser->groups[i] = group;
	parser->long_options[i] =
		(struct option){ option->name, option->argument ? required_argument : no_argument, NULL,
		                 FIRST_LONG + (int)i };
	if (option->id < TK_LONG_ONLY) {
		letter[0] = (char)option->id;
		letter[1] = option->argument ? ':' : '\0';
		letter[2] = option->id == parser->optional_time ? ':' : '\0';
	}
}

static void prepare(struct parser *parser, const struct tk_command *command,
                    const struct tk_option_group *groups)
{
	parser->optional_time = command->optional_time;
	snprintf(parser->letters, sizeof(parser->letters),
	         "%s:", command->ends_with_command ? "+" : "");
	for (const struct tk_option_group *group = groups; group->options; group++) {
		for (const struct tk_option *option = group->options; option->name; option++)
			add_option(parser, option, group);
	}
	add_option(parser, &help_option, NULL);
}

static void print_help(const struct tk_command *command, const struct tk_option *const *options)
{
	printf("%s\n\nOptions:\n", command->usage);
	for (; *options; options++) {
		const struct tk_option *option = *options;
		char spelling[96];

		snprintf(spelling, sizeof(spelling), "--%s %s", option->name, option->argument ?: "");
		if (option->id < TK_LONG_ONLY)
			printf("  -%c, ", option->id);
		else
			printf("      ");
		printf("%-22s %s\n", spelling, option->help);
	}
	puts("\nExamples:");
	for (const char *const *example = command->examples; *example; example++)
		printf("  takibi %s\n", *example);
}

static size_t index_of(const struct parser *parser, int found)
{
	size_t i = 0;

	if (found >= FIRST_LONG)
		return (size_t)(found - FIRST_LONG);
	while (parser->options[i]->id != found)
		i++;
	return i;
}

static bool is_ambiguous(const struct parser *parser, const char *word, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer names = { 0 };
	const char *start = word + strspn(word, "-");
	size_t len = strcspn(start, "=");

	for (size_t i = 0; len && i < parser->count; i++) {
		if (strncmp(parser->options[i]->name, start, len) == 0)
			tk_buffer_printf(&names, "%s--%s", names.len ? ", " : "", parser->options[i]->name);
	}
	if (names.len)
		tk_error_set(err, 0, "%s could be any of %s", word, tk_buffer_string(&names));
	return names.len;
}

static int next_option(const struct parser *parser, bool is_perl_style, int argc, char **argv)
{
	int next = optind;

	if (!is_perl_style)
		return getopt_long(argc, argv, parser->letters, parser->long_options, NULL);
	while (next < argc && (argv[next][0] != '-' || !argv[next][1]))
		next++;
	for (char *c = next < argc ? argv[next] : ""; *c && *c != '='; c++) {
		if (isupper((unsigned char)*c))
			*c = (char)tolower(*c);
	}
	return getopt_long_only(argc, argv, parser->letters, parser->long_options, NULL);
}

static const char *argument_of(const struct parser *parser, int found, char **argv)
{
	uint64_t ns;

	if (found == parser->optional_time && !optarg && argv[optind] &&
	    tk_parse_duration(argv[optind], &ns, NULL))
		return argv[optind++];
	return optarg;
}

static bool take(const struct parser *parser, int found, char **argv, struct tk_error *err)
{
	const char *word = argv[optind - 1];

	if (found == ':')
		return tk_fail(err, 0, "%s needs a value", word);
	if (found == '?' && optopt && optopt < TK_LONG_ONLY)
		return tk_fail(err, 0, "there is no option -%c", optopt);
	if (found == '?' && !optopt && is_ambiguous(parser, word, err))
		return false;
	if (found == '?')
		return tk_fail(err, 0, optopt ? "%s takes no value" : "there is no option %s", word);

	size_t i = index_of(parser, found);
	const struct tk_option *option = parser->options[i];
	if (parser->groups[i]->take(parser->groups[i]->context, option->id,
	                            argument_of(parser, found, argv), err))
		return true;
	if (found < TK_LONG_ONLY)
		tk_error_wrap(err, "-%c", found);
	else
		tk_error_wrap(err, "--%s", option->name);
	return false;
}

/* For an option that was refused. A letter of ours can mean something else to perf. */
static void point_from_perf(struct tk_invocation *call, int found)
{
	const char *word = call->argv[optind - 1];
	int letter = found == '?' || found == ':' ? optopt : found;
	char spelling[] = { '-', (char)letter, '\0' };
	bool is_ours = found != '?';

	if (letter >= TK_LONG_ONLY)
		return;
	const char *instead = tk_instead_of_perf_option(call->command->name, letter ? spelling : word);
	if (instead && is_ours)
		tk_error_advise(&call->err, "If you meant perf's %s: %s", spelling, instead);
	else if (instead)
		tk_error_set(&call->err, 0, "%s is perf's option, and not takibi's\n%s",
		             letter ? spelling : word, instead);
}

bool tk_parse_options(struct tk_invocation *call, const struct tk_option_group *groups)
{
	const struct tk_command *command = call->command;
	struct parser parser = { 0 };
	int found;

	prepare(&parser, command, groups);
	opterr = 0;
	optind = 0; /* starts getopt afresh */
	while ((found = next_option(&parser, command->is_perl_style, call->argc, call->argv)) >= 0) {
		if (found == help_option.id || found == FIRST_LONG + (int)parser.count - 1) {
			(call->explain ?: print_help)(command, parser.options);
			call->was_explained = true;
			return false;
		}
		if (!take(&parser, found, call->argv, &call->err)) {
			point_from_perf(call, found);
			return false;
		}
	}
	call->words = call->argv + optind;
	return true;
}

int tk_exit_early(const struct tk_invocation *call)
{
	if (call->was_explained)
		return TK_EXIT_OK;
	if (strchr(call->err.message, '\n'))
		tk_complain(&call->err);
	else
		tk_say("%s\nSee 'takibi %s --help'.", call->err.message, call->command->name);
	return call->command->passes_status_on ? TK_EXIT_OWN_FAILURE : TK_EXIT_USAGE;
}

bool tk_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *value,
                    struct tk_error *err)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, 10);
	if (*text >= '0' && *text <= '9' && !*end && !errno && *value >= least && *value <= most)
		return true;
	return tk_fail(err, 0, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, least,
	               most);
}

bool tk_parse_duration(const char *text, uint64_t *ns, struct tk_error *err)
{
	static const struct {
		const char *suffix;
		double seconds;
	} units[] = {
		{ "", 1 }, { "s", 1 }, { "ms", 1e-3 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 }
	};
	char *end;
	double number = strtod(text, &end);

	for (size_t i = 0; i < TK_COUNT(units) && end != text; i++) {
		double seconds = number * units[i].seconds;

		if (strcmp(end, units[i].suffix) == 0 && seconds >= 0 && seconds <= LONGEST_DURATION_S) {
			*ns = (uint64_t)(seconds * (double)TK_SECOND);
			return true;
		}
	}
	return tk_fail(err, 0, "'%s' is not a time such as 30, 0.5, 250ms or 5m", text);
}

bool tk_parse_size(const char *text, uint64_t *bytes, struct tk_error *err)
{
	static const char units[] = "KMGT";
	char *end;
	double number = strtod(text, &end);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
	const char *rest = unit ? end + 1 : end;

	number *= unit ? (double)(UINT64_C(1) << 10 * (unit - units + 1)) : 1;
	if (end == text || (number > 0 && number < 1) || !(number >= 0 && number < 0x1p63) ||
	    (*rest && strcmp(rest, "B") != 0 && strcmp(rest, "iB") != 0))
		return tk_fail(err, 0, "'%s' is not a size such as 500M or 2G", text);
	*bytes = (uint64_t)number;
	return true;
}

bool tk_parse_span(const char *text, uint64_t *ns, struct tk_error *err)
{
	return tk_parse_duration(text, ns, err) &&
	       (*ns || tk_fail(err, 0, "the time must be more than 0"));
}

bool tk_parse_choice(const char *text, const char *const choices[], unsigned *index,
                     struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer list = { 0 };

	for (*index = 0; choices[*index]; ++*index) {
		if (strcmp(text, choices[*index]) == 0)
			return true;
		tk_buffer_printf(&list, "%s%s", *index ? ", " : "", choices[*index]);
	}
	return tk_fail(err, 0, "'%s' is not one of: %s", text, tk_buffer_string(&list));
}

bool tk_parse_mode(const char *text, enum tk_mode *mode, struct tk_error *err)
{
	unsigned choice;
	bool ok = tk_parse_choice(text, tk_mode_names, &choice, err);

	*mode = ok ? choice : TK_MODE_CPU;
	return ok;
}

bool tk_parse_pids(const char *text, tk_pids *pids, struct tk_error *err)
{
	tk_auto_free char *copy = strdup(text);

	for (char *rest = copy, *word; (word = strsep(&rest, ", \n"));) {
		struct tk_proc_status status;
		uint64_t pid;

		if (!tk_parse_count(word, 1, INT32_MAX, &pid, NULL))
			return tk_fail(err, 0, "'%s' is not a process id", word);
		if (!tk_proc_status((pid_t)pid, &status) || tk_proc_has_exited(status.pid)) {
			tk_error_set(err, 0, "there is no running process %s", word);
			tk_error_advise(err, "'pgrep -a NAME' finds one by its name.");
			return false;
		}
		if (!tk_pids_has(pids, status.pid) && !tk_vec_push(pids, status.pid))
			return tk_fail_memory(err);
	}
	return copy || tk_fail_memory(err);
}

bool tk_parse_rank(const char *text, bool *by_total, struct tk_error *err)
{
	unsigned choice;

	if (!tk_parse_choice(text, (const char *[]){ "self", "total", NULL }, &choice, err))
		return false;
	*by_total = choice;
	return true;
}

bool tk_parse_percent(const char *text, double *percent, struct tk_error *err)
{
	char *end;

	*percent = strtod(text, &end);
	return (end != text && !end[*end == '%'] && *percent >= 0 && *percent < 1e9) ||
	       tk_fail(err, 0, "'%s' is no percentage", text);
}
