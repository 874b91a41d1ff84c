#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/comparison.h"
#include "cli/commands/difffolded.h"
#include "cli/say.h"
#include "format/folds.h"
#include "report/changes.h"

#define DEFAULT_LIMIT 20

struct comparison {
	struct tk_inputs inputs;
	struct tk_outputs outputs;
	struct tk_diff diff;
	bool json;
	bool strips_hex;
	bool by_total;
	bool has_limit;
	uint64_t limit;
	bool has_gate;
	double gate_percent;
	struct tk_buffer text; /* the JSON */
};

enum {
	JSON = TK_LONG_ONLY,
	SORT,
	ABSOLUTE,
	FAIL_ABOVE,
};

static const char usage[] =
	"Usage: takibi diff BEFORE AFTER [OPTIONS]\n"
	"       takibi diff FILE [OPTIONS]           folded stacks with two counts\n"
	"       takibi diff [-n] [-s] BEFORE AFTER   prints those, as difffolded.pl does\n\n"
	"Lists the functions whose shares have changed, and marks the changes that chance can "
	"explain.\n"
	"Either may be a part of an agent's folder: DIR@03:00..03:10, or DIR@version=2.";

static const char *const examples[] = {
	"diff before.tkb after.tkb -o diff.html",
	"diff main.tkb branch.tkb --fail-above 3",
	NULL,
};

static const struct tk_option options[] = {
	{ ABSOLUTE, "absolute", NULL, "both did the same work: compare amounts, not shares" },
	{ FAIL_ABOVE, "fail-above", "PERCENT",
	  "exit with 3 if a function has grown by more than this of the whole" },
	{ SORT, "sort", "WHAT", "rank by the change in self (the default) or total" },
	{ 'l', "limit", "N", "list N functions, or all for 0 (default: 20)" },
	{ 'n', "normalize", NULL, "in folded stacks, scale the counts from before to the same total" },
	{ 's', "strip-hex", NULL, "take names that differ only in their 0x numbers for one" },
	{ JSON, "json", NULL, "print all the changes as JSON" },
	{ 0 },
};

static void comparison_clear(struct comparison *c)
{
	tk_inputs_clear(&c->inputs);
	tk_outputs_clear(&c->outputs);
	tk_diff_clear(&c->diff);
	tk_buffer_clear(&c->text);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct comparison *c = context;

	switch (id) {
	case 'n':
		return c->diff.wants_shares = c->outputs.options.scales_before = true;
	case 's':
		return c->strips_hex = true;
	case JSON:
		return c->json = true;
	case ABSOLUTE:
		return c->diff.is_absolute = true;
	case SORT:
		return tk_parse_rank(argument, &c->by_total, err);
	case FAIL_ABOVE:
		return c->has_gate = tk_parse_percent(argument, &c->gate_percent, err);
	default:
		return c->has_limit = tk_parse_count(argument, 0, UINT32_MAX, &c->limit, err);
	}
}

/* It is read once for each side, so it cannot be a pipe. */
static bool is_comparison(const char *name)
{
	tk_auto(tk_input_close) struct tk_input input = { 0 };
	tk_auto(tk_folds_clear) struct tk_folds folds = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer notes = { 0 };
	struct tk_error err;

	return strcmp(name, "-") != 0 && tk_input_open(&input, name, &err) && input.size &&
	       input.content == TK_CONTENT_FOLDED &&
	       tk_folds_add(&folds, &input.stream, &notes, &err) && tk_folds_compare(&folds);
}

static bool settle(struct comparison *c, char **words, struct tk_error *err)
{
	if (!words[0] || (words[1] ? words[2] != NULL : !is_comparison(words[0])))
		return tk_fail(err, 0, "diff takes two profiles: one from before, and one from after");
	if (c->diff.is_absolute && c->outputs.options.scales_before)
		return tk_fail(err, 0, "give either -n or --absolute");
	if (!tk_outputs_settle(&c->outputs, c->json, err))
		return false;
	for (size_t i = 0; i < c->outputs.list.len; i++) {
		const struct tk_format *format = c->outputs.list.at[i].format;

		if (!format->shows_comparison)
			return tk_fail(err, 0, "a comparison can be written as html, svg or folded, not %s",
			               format->name);
		if (format->compares_only_functions &&
		    (c->outputs.options.view.lines || c->outputs.options.view.annotate))
			return tk_fail(err, 0,
			               "a page compares whole functions: leave out --lines and --annotate");
	}
	if (!c->has_limit && !c->json)
		c->limit = DEFAULT_LIMIT;
	return true;
}

static bool passes_gate(const struct comparison *c)
{
	bool passes = true;

	for (size_t i = 0; c->has_gate && i < c->diff.changes.len; i++) {
		const struct tk_change *change = &c->diff.changes.at[i];
		double self = change->self.is_noise ? 0 : change->self.after - change->self.before;
		double total = change->total.is_noise ? 0 : change->total.after - change->total.before;

		if (TK_MAX(self, total) <= c->gate_percent)
			continue;
		tk_say("%s has grown by %.1f%% of the whole, which is above %g%%", change->function->name,
		       TK_MAX(self, total), c->gate_percent);
		passes = false;
	}
	return passes;
}

static void strip_hex(struct tk_profile *profile)
{
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

	for (uint32_t id = 1; id < profile->functions.len; id++, name.len = 0) {
		tk_add_without_hex(&name, tk_slice_of(tk_profile_function_name(profile, id)));
		profile->functions.at[id].name = tk_profile_string(profile, tk_buffer_string(&name));
	}
}

static int carry_out(struct comparison *c, char **names)
{
	struct tk_error err = { 0 };
	tk_auto(tk_profile_free_local) struct tk_profile *both =
		tk_comparison_read(&c->inputs, &c->diff, names, &c->outputs.options.view, &err);

	if (both && c->strips_hex)
		strip_hex(both);
	if (!both || !tk_outputs_suit(&c->outputs, both, &err) ||
	    !tk_diff_build(&c->diff, both, &c->outputs.options.view, &err) ||
	    (c->outputs.list.len && !tk_comparison_show(&c->outputs, &c->diff, &c->text, &err)))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	if (c->by_total)
		tk_diff_sort_by_total(&c->diff);
	if (c->json)
		tk_diff_print_json(&c->diff, c->limit ?: SIZE_MAX, stdout);
	else if (!c->outputs.list.len)
		tk_diff_print_table(&c->diff, names, c->limit ?: SIZE_MAX, stdout);
	if (!tk_flush_results(&err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	tk_say_other_events(both, &c->outputs.options.view);
	c->outputs.readers = c->inputs.reading.readers;
	bool written = tk_outputs_write(&c->outputs, both, NULL);
	written &= tk_outputs_announce(&c->outputs);
	if (!written || c->inputs.reading.was_damaged)
		return TK_EXIT_FAILURE;
	return passes_gate(c) ? TK_EXIT_OK : TK_EXIT_REGRESSION;
}

static bool has_only_script_flags(char **argv)
{
	while (*++argv) {
		const char *word = *argv;

		if (*word == '-' && word[1 + strspn(word + 1, "ns")] && strcmp(word, "--normalize") != 0 &&
		    strcmp(word, "--strip-hex") != 0)
			return false;
	}
	return true;
}

static int run(struct tk_invocation *call)
{
	tk_auto(comparison_clear) struct comparison c = { 0 };
	struct tk_option_group groups[] = {
		{ options, take, &c },
		tk_reading_options(&c.inputs.reading),
		tk_inputs_options(&c.inputs),
		tk_outputs_options(&c.outputs),
		tk_outputs_view_options(&c.outputs),
		{ 0 },
	};

	if (!tk_parse_options(call, groups) || !settle(&c, call->words, &call->err))
		return tk_exit_early(call);
	char **words = call->words;
	bool scales = c.outputs.options.scales_before;
	if (words[1] && has_only_script_flags(call->argv) &&
	    (scales || c.strips_hex || strcmp(call->argv[0], tk_command_diff.script) == 0))
		return tk_difffolded(words, scales, c.strips_hex);
	return carry_out(&c, (char *[]){ words[0], words[1] ?: words[0] });
}

const struct tk_command tk_command_diff = {
	"diff", "compare two profiles", run, usage, examples, .script = "difffolded",
};
