#include <getopt.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/commands/comparison.h"
#include "cli/commands/difffolded.h"
#include "cli/say.h"
#include "format/folds.h"

struct diffing {
	struct tk_comparison comparison;
	struct tk_inputs inputs;
	char **argv;
	TK_VEC(char *) sides[2];
	bool strips_hex;
};

enum {
	ABSOLUTE = TK_LONG_ONLY,
	BEFORE,
	AFTER,
};

static const char usage[] =
	"Usage: takibi diff BEFORE AFTER [OPTIONS]\n"
	"       takibi diff --before FILE... --after FILE... [OPTIONS]\n"
	"       takibi diff FILE [OPTIONS]           folded stacks with two counts\n"
	"       takibi diff [-n] [-s] BEFORE AFTER   prints those, as difffolded.pl does\n\n"
	"Lists the functions that have changed, and marks the changes that chance can explain.\n"
	"Either may be a part of an agent's folder: DIR@03:00..03:10, or DIR@version=2.";

static const char *const examples[] = {
	"diff before.tkb after.tkb -o diff.html",
	"diff --before main-*.tkb --after branch-*.tkb --fail-above 3",
	NULL,
};

static const struct tk_option options[] = {
	{ BEFORE, "before", "FILE", "the recordings of several runs from before" },
	{ AFTER, "after", "FILE", "and from after: they get the verdict of compare" },
	{ ABSOLUTE, "absolute", NULL, "both did the same work: compare amounts, not shares" },
	{ 'n', "normalize", NULL,
	  "compare only shares; scale folded counts from before to the same total" },
	{ 's', "strip-hex", NULL, "take names that differ only in their 0x numbers for one" },
	{ 0 },
};

static void diffing_clear(struct diffing *d)
{
	tk_comparison_clear(&d->comparison);
	tk_inputs_clear(&d->inputs);
	tk_vec_clear(&d->sides[0]);
	tk_vec_clear(&d->sides[1]);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct diffing *d = context;
	struct tk_comparison *c = &d->comparison;

	switch (id) {
	case 'n':
		return c->diff.wants_shares = c->outputs.options.scales_before = true;
	case 's':
		return d->strips_hex = true;
	case ABSOLUTE:
		return c->diff.is_absolute = true;
	default: {
		/* It takes the words up to the next option. */
		bool ok = tk_vec_push(&d->sides[id == AFTER], (char *)argument);

		for (; ok && d->argv[optind] && *d->argv[optind] != '-'; optind++)
			ok = tk_vec_push(&d->sides[id == AFTER], d->argv[optind]);
		return ok || tk_fail_memory(err);
	}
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

static bool settle(struct diffing *d, char **words, struct tk_error *err)
{
	struct tk_comparison *c = &d->comparison;
	bool has_lists = d->sides[0].len || d->sides[1].len;

	if (has_lists && (words[0] || !d->sides[0].len || !d->sides[1].len))
		return tk_fail(err, 0, "put every file after --before or --after, and give both");
	if (!has_lists && (!words[0] || (words[1] ? words[2] != NULL : !is_comparison(words[0]))))
		return tk_fail(err, 0, "diff takes two profiles: one from before, and one from after");
	if (c->diff.wants_shares && (has_lists || c->diff.is_absolute))
		return tk_fail(err, 0, "give either -n or %s",
		               has_lists ? "--before and --after" : "--absolute");
	c->diff.is_absolute |= has_lists;
	for (int side = 0; side < 2; side++) {
		if ((!has_lists && !tk_vec_push(&d->sides[side], words[side] ?: words[0])) ||
		    !tk_vec_push(&d->sides[side], NULL))
			return tk_fail_memory(err);
	}
	return tk_comparison_settle(c, false, err);
}

static void strip_hex(struct tk_profile *profile)
{
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

	for (uint32_t id = 1; id < profile->functions.len; id++, name.len = 0) {
		tk_add_without_hex(&name, tk_slice_of(tk_profile_function_name(profile, id)));
		profile->functions.at[id].name = tk_profile_string(profile, tk_buffer_string(&name));
	}
}

static int carry_out(struct diffing *d)
{
	struct tk_error err = { 0 };
	tk_auto(tk_profile_free_local) struct tk_profile *both = tk_comparison_read(
		&d->comparison, &d->inputs, (char *const *[]){ d->sides[0].at, d->sides[1].at }, &err);

	if (both && d->strips_hex)
		strip_hex(both);
	if (!both || !tk_comparison_build(&d->comparison, both, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	return tk_comparison_conclude(&d->comparison, both);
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
	tk_auto(diffing_clear) struct diffing d = { .argv = call->argv };
	struct tk_option_group groups[] = {
		{ options, take, &d },
		tk_comparison_options(&d.comparison),
		tk_reading_options(&d.inputs.reading),
		tk_inputs_options(&d.inputs),
		tk_outputs_options(&d.comparison.outputs),
		tk_outputs_view_options(&d.comparison.outputs),
		{ 0 },
	};

	if (!tk_parse_options(call, groups) || !settle(&d, call->words, &call->err))
		return tk_exit_early(call);
	char **words = call->words;
	bool scales = d.comparison.diff.wants_shares;
	if (words[0] && words[1] && has_only_script_flags(call->argv) &&
	    (scales || d.strips_hex || strcmp(call->argv[0], tk_command_diff.script) == 0))
		return tk_difffolded(words, scales, d.strips_hex);
	return carry_out(&d);
}

const struct tk_command tk_command_diff = {
	"diff", "compare two profiles", run, usage, examples, .script = "difffolded",
};
