#include <poll.h>
#include <sys/stat.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/io/inputs.h"
#include "cli/io/outputs.h"
#include "cli/say.h"

/* Beside those of enum tk_script_field. */
#define PID (1U << 16)
#define SOURCE_LINE (1U << 17)
#define USUAL_FIELDS (2 * TK_SCRIPT_MODULE - 1U)

struct scripting {
	struct tk_inputs inputs;
	struct tk_outputs outputs;
	TK_VEC(char *) names;
	unsigned fields;
	bool has_header;
	bool hides_inlined;
};

enum {
	HEADER = TK_LONG_ONLY,
	NO_INLINE,
	INLINE,
};

static const char usage[] =
	"Usage: takibi script [-i FILE] [OPTIONS]\n\n"
	"Prints each sample of any profile, as 'perf script' does. Without a file it reads a pipe, or\n"
	"else the newer of takibi.tkb and perf.data.";

static const char *const examples[] = {
	"script -i perf.data -F +pid",
	NULL,
};

static const struct tk_option options[] = {
	{ 'i', "input", "FILE", "the profile to print; may be repeated" },
	{ 'F', "fields", "FIELD[,FIELD]",
	  "print these, or with + and -, more or fewer: +pid, +srcline" },
	{ HEADER, "header", NULL, "start with comments that say what was recorded" },
	{ NO_INLINE, "no-inline", NULL, "leave inlined functions out" },
	{ INLINE, "inline", NULL, "print them (the default)" },
	{ 0 },
};

static void scripting_clear(struct scripting *s)
{
	tk_inputs_clear(&s->inputs);
	tk_outputs_clear(&s->outputs);
	tk_vec_clear(&s->names);
}

/* The last three are in the lists that people copy, but a profile does not keep them. */
static bool take_fields(struct scripting *s, const char *argument, struct tk_error *err)
{
	static const char *const names[] = { "comm", "tid",   "time",   "period", "event",
		                                 "ip",   "sym",   "dso",    "pid",    "srcline",
		                                 "cpu",  "trace", "symoff", NULL };
	static const unsigned bits[TK_COUNT(names)] = {
		TK_SCRIPT_THREAD, TK_SCRIPT_TID,    TK_SCRIPT_TIME,
		TK_SCRIPT_PERIOD, TK_SCRIPT_EVENT,  TK_SCRIPT_FRAMES,
		TK_SCRIPT_SYMBOL, TK_SCRIPT_MODULE, PID,
		SOURCE_LINE,
	};
	tk_auto_free char *list = strdup(argument);
	unsigned choice;

	if (*argument != '+' && *argument != '-')
		s->fields = 0;
	for (char *rest = list, *field; (field = strsep(&rest, ","));) {
		if (!tk_parse_choice(field + (*field == '+' || *field == '-'), names, &choice, err))
			return false;
		s->fields = *field == '-' ? s->fields & ~bits[choice] : s->fields | bits[choice];
	}
	return list || tk_fail_memory(err);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct scripting *s = context;

	if (id == 'i')
		return tk_vec_push(&s->names, (char *)argument) || tk_fail_memory(err);
	if (id == 'F')
		return take_fields(s, argument, err);
	if (id == HEADER)
		s->has_header = true;
	else
		s->hides_inlined = id == NO_INLINE;
	return true;
}

/* It waits, as perf does, until the pipe has bytes or is closed. */
static bool is_piped_to(void)
{
	struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
	struct stat file;

	return fstat(STDIN_FILENO, &file) == 0 && S_ISFIFO(file.st_mode) && poll(&input, 1, -1) > 0 &&
	       input.revents & POLLIN;
}

static void print_header(const struct tk_profile *profile, const struct tk_view *view)
{
	fputs("# ========\n# cmdline : ", stdout);
	tk_text_write(stdout, tk_profile_fact_text(profile, TK_FACT_TARGET), TK_ESCAPE_PLAIN);
	for (uint32_t id = 1; id < profile->metrics.len; id++) {
		if (!tk_view_keeps(view, id))
			continue;
		fputs("\n# event : name = ", stdout);
		tk_text_write(stdout, tk_profile_text(profile, profile->metrics.at[id].name),
		              TK_ESCAPE_PLAIN);
	}
	fputs("\n# ========\n#\n", stdout);
}

static int carry_out(struct scripting *s, char **words)
{
	struct tk_write_options *how = &s->outputs.options;
	struct tk_error err = { 0 };
	bool ok = true;

	for (; *words; words++)
		ok &= tk_vec_push(&s->names, *words);
	if (!s->names.len)
		ok &= tk_vec_push(&s->names, is_piped_to() ? "-" : tk_usual_input());
	tk_auto(tk_profile_free_local) struct tk_profile *profile =
		(ok && tk_vec_push(&s->names, NULL)) || tk_fail_memory(&err)
			? tk_inputs_read(&s->inputs, s->names.at, &how->view, &err)
			: NULL;
	if (!profile || !tk_outputs_suit(&s->outputs, profile, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	how->script_omits = (USUAL_FIELDS & ~s->fields) | (s->hides_inlined ? TK_SCRIPT_INLINED : 0);
	how->script_has_pid = s->fields & PID;
	how->view.lines |= (s->fields & SOURCE_LINE) != 0;
	tk_buffer_results();
	if (s->has_header)
		print_header(profile, &how->view);
	if (!tk_format_script.write(profile, how, stdout, &err) || !tk_flush_results(&err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	return s->inputs.reading.was_damaged ? TK_EXIT_FAILURE : TK_EXIT_OK;
}

static int run(struct tk_invocation *call)
{
	tk_auto(scripting_clear) struct scripting s = { .fields = USUAL_FIELDS };
	struct tk_option_group groups[] = {
		{ options, take, &s },
		tk_reading_options(&s.inputs.reading),
		tk_inputs_options(&s.inputs),
		tk_outputs_frame_options(&s.outputs),
		{ 0 },
	};

	if (!tk_parse_options(call, groups))
		return tk_exit_early(call);
	return carry_out(&s, call->words);
}

const struct tk_command tk_command_script = {
	"script", "print the samples of a profile, in place of perf script", run, usage, examples,
};
