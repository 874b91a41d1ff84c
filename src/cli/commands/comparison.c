#include "cli/commands/comparison.h"

#include "cli/say.h"
#include "profile/events.h"
#include "profile/heap.h"
#include "report/changes.h"

#define DEFAULT_LIMIT 20
#define DEFAULT_LIMIT_FOR_RUNS 10

enum {
	JSON = TK_LONG_ONLY,
	SORT,
	FAIL_ABOVE,
};

static const struct tk_option options[] = {
	{ FAIL_ABOVE, "fail-above", "PERCENT",
	  "exit with 3 if it, or a function, has grown by more than this of the whole" },
	{ SORT, "sort", "self|total", "rank by the change in that (default: self)" },
	{ 'l', "limit", "N", "list N functions, or all for 0 (default: 20, or 10 of several runs)" },
	{ JSON, "json", NULL, "print the verdict and all the changes as JSON" },
	{ 0 },
};

/* All but the outputs. */
static void clear_result(struct tk_comparison *c)
{
	tk_diff_clear(&c->diff);
	tk_buffer_clear(&c->names[0]);
	tk_buffer_clear(&c->names[1]);
}

void tk_comparison_clear(struct tk_comparison *c)
{
	tk_outputs_clear(&c->outputs);
	clear_result(c);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_comparison *c = context;

	switch (id) {
	case JSON:
		return c->json = true;
	case SORT:
		c->outputs.given |= TK_HEEDS_SORT;
		return tk_parse_rank(argument, &c->by_total, err);
	case FAIL_ABOVE:
		return c->has_gate = tk_parse_percent(argument, &c->diff.tolerance_percent, err);
	default:
		c->outputs.given |= TK_HEEDS_LIMIT;
		return tk_parse_count(argument, 0, UINT32_MAX, &c->limit, err);
	}
}

struct tk_option_group tk_comparison_options(struct tk_comparison *c)
{
	return (struct tk_option_group){ options, take, c };
}

bool tk_comparison_settle(struct tk_comparison *c, bool prints, struct tk_error *err)
{
	struct tk_outputs *outputs = &c->outputs;

	if (!tk_outputs_settle(outputs, c->json, err))
		return false;
	for (size_t i = 0; i < outputs->list.len; i++) {
		const struct tk_format *format = outputs->list.at[i].format;

		if (!format->shows_comparison)
			return tk_fail(err, 0,
			               "a comparison can be written as html, markdown, svg or folded, not %s",
			               format->name);
	}
	c->prints = c->json || !outputs->list.len || (prints && !tk_outputs_named(outputs, "-"));
	return tk_outputs_check_heeded(outputs,
	                               c->prints ? TK_HEEDS_TREE | TK_HEEDS_LIMIT | TK_HEEDS_SORT : 0,
	                               c->prints ? "the table of changes" : NULL, err);
}

static bool counts_samples(const struct tk_profile *profile, const struct tk_view *view)
{
	return strcmp(tk_profile_text(profile, profile->metrics.at[view->metric].name),
	              TK_METRIC_SAMPLES) == 0;
}

/* A program may hold nothing at its end. */
static bool can_compare(const struct tk_profile *profile, uint32_t metric)
{
	return tk_profile_has_samples_of(profile, metric) ||
	       (tk_metric_is_of_heap(profile, metric) && profile->blocks.len > 1);
}

/* The event that is compared is that of the first profile. */
static bool check_event(const struct tk_profile *before, uint32_t metric,
                        const struct tk_profile *after, uint32_t after_metric, struct tk_error *err)
{
	uint32_t like = tk_profile_like_metric(after, before, metric);

	if (like && can_compare(after, like))
		return true;
	tk_error_set(err, 0, "it measures %s, and what came before it measures %s",
	             tk_metric_what(after, &after->metrics.at[after_metric]),
	             tk_metric_what(before, &before->metrics.at[metric]));
	if (before->metrics.len > 2)
		tk_error_advise(err, "Choose an event that both have, with --event.");
	return false;
}

/* The first run sets the view. */
static bool add_input(struct tk_comparison *c, struct tk_inputs *inputs, struct tk_profile *both,
                      char *name, bool is_after, struct tk_error *err)
{
	struct tk_view *view = &c->outputs.options.view;
	struct tk_view own = { 0 };
	tk_auto(tk_profile_free_local) struct tk_profile *run =
		tk_inputs_read(inputs, (char *[]){ name, NULL }, &own, err);

	if (!run)
		return false;
	if (!can_compare(run, own.metric))
		return tk_fail(err, 0, "%s has no samples to compare", name);
	if (!c->diff.runs.len) {
		view->metric = own.metric;
		view->hides_other_metrics = own.hides_other_metrics;
	} else if (c->diff.runs.len == 1 && counts_samples(both, view) != counts_samples(run, &own)) {
		/* Folded stacks do not say what they count, nor whose functions they name. */
		tk_profile_reduce_to_counts(both, view->metric);
		tk_profile_reduce_to_counts(run, own.metric);
	}
	if ((!c->diff.runs.len || check_event(both, view->metric, run, own.metric, err)) &&
	    tk_diff_add_run(&c->diff, both, run, is_after, err))
		return true;
	tk_error_wrap(err, "cannot compare %s", name);
	return false;
}

struct tk_profile *tk_comparison_read(struct tk_comparison *c, struct tk_inputs *inputs,
                                      char *const *const sides[2], struct tk_error *err)
{
	tk_auto(tk_profile_free_local) struct tk_profile *both = tk_profile_new();
	bool has_two_counts = sides[0][0] == sides[1][0];
	bool ok = both || tk_fail_memory(err);

	for (int side = 0; side < 2; side++) {
		inputs->reading.wants_before = has_two_counts && !side;
		inputs->reading.wants_after = has_two_counts && side;
		tk_buffer_printf(&c->names[side], "%s%s", sides[side][0], sides[side][1] ? " …" : "");
		for (char *const *name = sides[side]; ok && *name; name++)
			ok = add_input(c, inputs, both, *name, side, err);
	}
	c->outputs.readers = inputs->reading.readers;
	c->was_damaged = inputs->reading.was_damaged;
	return ok ? tk_move(both) : NULL;
}

bool tk_comparison_build(struct tk_comparison *c, struct tk_profile *both, struct tk_error *err)
{
	struct tk_write_options *how = &c->outputs.options;
	tk_auto(tk_buffer_clear) struct tk_buffer title = { 0 };

	tk_buffer_printf(&title, "%s → %s", tk_buffer_string(&c->names[0]),
	                 tk_buffer_string(&c->names[1]));
	tk_profile_set_text(both, TK_FACT_TARGET, tk_buffer_string(&title));
	if (!tk_outputs_suit(&c->outputs, both, err) || !tk_diff_build(&c->diff, both, &how->view, err))
		return false;
	how->diff = &c->diff;
	return true;
}

static bool passes_gate(const struct tk_comparison *c)
{
	const struct tk_diff *diff = &c->diff;
	double gate = diff->tolerance_percent;
	bool is_judged = tk_diff_has_runs(diff) || diff->whole.is_real;
	size_t named = 0;

	for (size_t i = 0; !tk_diff_has_runs(diff) && i < diff->changes.len; i++) {
		const struct tk_change *change = &diff->changes.at[i];
		double self = change->self.is_noise ? 0 : change->self.after - change->self.before;
		double total = change->total.is_noise ? 0 : change->total.after - change->total.before;

		if (TK_MAX(self, total) <= gate || (named && change->blame <= 0))
			continue;
		tk_say("%s has grown by %.1f%% of the whole, which is above %g%%",
		       change->function->short_name, TK_MAX(self, total), gate);
		named++;
	}
	if (!named && is_judged && diff->verdict == TK_SLOWER && diff->verdict_percent > gate) {
		tk_say("the whole has grown by %.1f%%, which is above %g%%%s%s", diff->verdict_percent,
		       gate, diff->culprit_count ? "; most of all in " : "",
		       diff->culprit_count ? diff->culprits->function->short_name : "");
		return false;
	}
	return !named;
}

int tk_comparison_conclude(struct tk_comparison *c, const struct tk_profile *both)
{
	const char *names[] = { tk_buffer_string(&c->names[0]), tk_buffer_string(&c->names[1]) };
	size_t limit = c->limit ?: SIZE_MAX;
	struct tk_error err = { 0 };

	if (!(c->outputs.given & TK_HEEDS_LIMIT) && !c->json)
		limit = tk_diff_has_runs(&c->diff) ? DEFAULT_LIMIT_FOR_RUNS : DEFAULT_LIMIT;
	if (c->by_total)
		tk_diff_sort_by_total(&c->diff);
	if (c->json)
		tk_diff_print_json(&c->diff, limit, stdout);
	else if (c->prints)
		tk_diff_print_table(&c->diff, names, limit, stdout);
	if (!tk_flush_results(&err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	tk_say_other_events(both, &c->outputs.options.view);
	bool written = tk_outputs_write(&c->outputs, both, NULL);
	written &= tk_outputs_announce(&c->outputs);
	if (!written || c->was_damaged)
		return TK_EXIT_FAILURE;
	return !c->has_gate || passes_gate(c) ? TK_EXIT_OK : TK_EXIT_REGRESSION;
}

bool tk_diff_write_page(struct tk_inputs *inputs, const struct tk_outputs *outputs, char **names,
                        FILE *out, struct tk_error *err)
{
	tk_auto(clear_result) struct tk_comparison c = { *outputs, .diff.wants_rates = true };
	char *const *sides[] = { (char *[]){ names[0], NULL }, (char *[]){ names[1], NULL } };
	tk_auto(tk_profile_free_local) struct tk_profile *both =
		tk_comparison_read(&c, inputs, sides, err);

	return both && tk_comparison_build(&c, both, err) &&
	       tk_format_write(&tk_format_html, "", both, &c.outputs.options, out, err);
}
