#include "cli/io/printing.h"

#include "cli/say.h"

#define DEFAULT_LIMIT 20
#define TABLE (TK_HEEDS_LIMIT | TK_HEEDS_WEIGHT)
#define BRANCHES (TK_HEEDS_TREE | TK_HEEDS_DEPTH | TK_HEEDS_LEAST)
#define FUNCTIONS (TK_HEEDS_TREE | TK_HEEDS_LIMIT | TK_HEEDS_SORT)
#define SUMS (TABLE | TK_HEEDS_CHOICE | TK_HEEDS_BY_THREAD | TK_HEEDS_BY_GROUP)
/* Beyond any stack, so that it stands for `--depth 0`. */
#define ANY_DEPTH UINT32_MAX

struct tk_list_choice {
	const char *name;
	tk_lister *print;
	unsigned heeds;
	bool has_option; /* of its name, and is printed without the summary */
};

static const struct tk_list_choice choices[] = {
	{ "functions", tk_list_functions, FUNCTIONS },
	{ "lines", tk_list_own_lines, TABLE | TK_HEEDS_CHOICE },
	{ "stacks", tk_list_stacks, TK_HEEDS_TREE | TK_HEEDS_LIMIT },
	{ "threads", tk_list_threads, TABLE },
	{ "processes", tk_list_processes, TABLE },
	{ "labels", tk_list_labels, TABLE },
	{ "markers", tk_list_markers, TK_HEEDS_LIMIT },
	{ "waits", tk_list_waits, TK_HEEDS_LIMIT | TK_HEEDS_MINE },
	{ "locks", tk_list_locks, TK_HEEDS_LIMIT | TK_HEEDS_MINE },
	{ "memory", tk_list_memory, TK_HEEDS_LIMIT | TK_HEEDS_MINE },
	{ "binaries", tk_list_binaries, SUMS },
	{ "packages", tk_list_packages, SUMS },
	{ "tree", tk_list_tree, BRANCHES | TK_HEEDS_INVERTED, true },
	{ "callers", tk_list_callers, BRANCHES, true },
	{ "source", tk_list_source,
	  TK_HEEDS_CHOICE | TK_HEEDS_WEIGHT | TK_HEEDS_SOURCES | TK_HEEDS_LINES, true },
	{ "asm", tk_list_asm, TK_HEEDS_FRAMES | TK_HEEDS_WEIGHT | TK_HEEDS_SOURCES | TK_HEEDS_LINES,
	  true },
};

enum {
	JSON = TK_LONG_ONLY,
	LIST,
	TREE,
	INVERTED,
	CALLERS,
	SOURCE,
	ASM,
	DEPTH,
	LEAST,
	STDIO,
	CHILDREN,
	NO_CHILDREN,
	CALL_GRAPH,
};

static const struct tk_option options[] = {
	{ JSON, "json", NULL, "print it as JSON, with all rows" },
	{ LIST, "list", "WHAT",
	  "functions, lines, stacks, threads, processes, labels, markers, waits, locks, memory, "
	  "binaries or packages" },
	{ 'n', "limit", "N", "list N rows, or all for 0 (default: 20)" },
	{ 's', "sort", "self|total|sym|dso|comm", "what to rank by (default: self), or perf's keys" },
	{ TREE, "tree", NULL, "print the call tree" },
	{ INVERTED, "inverted", NULL, "print the tree from the running functions to their callers" },
	{ CALLERS, "callers", "FUNCTION", "print what calls it, and what it calls" },
	{ DEPTH, "depth", "N", "follow calls this far, or all the way for 0" },
	{ LEAST, "min-percent", "PERCENT", "leave smaller calls out (default: 0.5)" },
	{ SOURCE, "source", "FUNCTION", "print its source, with what each line costs" },
	{ ASM, "asm", "FUNCTION", "print its instructions, with what each costs" },
	{ STDIO, "stdio", NULL, "as for perf; takibi always prints text" },
	{ CHILDREN, "children", NULL, "as for perf: --sort total" },
	{ NO_CHILDREN, "no-children", NULL, "as for perf: --sort self, and with -g, --inverted" },
	{ 'g', "graph", NULL, "as for perf: --tree; its kinds of call graph may follow" },
	{ CALL_GRAPH, "call-graph", "KIND", "the same, such as graph,0.5,callee" },
	{ 0 },
};

void tk_printing_clear(struct tk_printing *printing)
{
	tk_summary_clear(&printing->summary);
	tk_pattern_clear(&printing->functions);
}

bool tk_printing_choose(struct tk_printing *printing, const char *name, struct tk_error *err)
{
	const struct tk_list_choice *choice = choices;

	while (strcmp(choice->name, name) != 0)
		choice++;
	if (printing->choice && printing->choice != choice)
		return tk_fail(err, 0, "give only one of --list, --tree, --callers, --source and --asm");
	return (printing->choice = choice);
}

void tk_printing_set_functions(struct tk_printing *printing, const char *text)
{
	if (!tk_pattern_set(&printing->functions, text, NULL))
		printing->functions = (struct tk_pattern){ text, .is_exact = true };
	printing->summary.listing.functions = &printing->functions;
}

static bool take_list(struct tk_printing *printing, const char *name, struct tk_error *err)
{
	const char *names[TK_COUNT(choices)] = { 0 };
	unsigned index;

	for (size_t i = 0; !choices[i].has_option; i++)
		names[i] = choices[i].name;
	return tk_parse_choice(name, names, &index, err) && tk_printing_choose(printing, name, err);
}

static bool take_sort(struct tk_printing *printing, const char *list, struct tk_error *err)
{
	static const char *const keys[] = { "sym", "symbol", "srcline",  "dso",   "comm", "pid",
		                                "tid", "self",   "overhead", "total", NULL };
	static const unsigned bits[] = { TK_SORT_SYMBOL,
		                             TK_SORT_SYMBOL,
		                             TK_SORT_LINE,
		                             TK_SORT_BINARY,
		                             TK_SORT_THREAD_NAME,
		                             TK_SORT_TID,
		                             TK_SORT_TID,
		                             0,
		                             0,
		                             0 };
	tk_auto_free char *copy = strdup(list);
	unsigned index;

	for (char *rest = copy, *key; (key = strsep(&rest, ","));) {
		if (!tk_parse_choice(key, keys, &index, err))
			return false;
		printing->sort_keys |= bits[index];
		if (strcmp(key, "self") == 0 || strcmp(key, "total") == 0) {
			printing->summary.listing.by_total = *key == 't';
			printing->given |= TK_HEEDS_SORT;
		}
	}
	return copy || tk_fail_memory(err);
}

bool tk_printing_take_call_graph(struct tk_printing *printing, const char *text)
{
	static const char *const words[] = { "none",  "folded",  "flat",     "caller",  "callee",
		                                 "graph", "fractal", "function", "address", "percent",
		                                 "count", "period",  NULL };
	tk_auto_free char *copy = strdup(text);
	struct tk_printing taken = *printing;
	unsigned index;

	taken.graph = "tree";
	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		if (!(taken.given & TK_HEEDS_LEAST) &&
		    tk_parse_percent(word, &taken.summary.listing.least_percent, NULL))
			taken.given |= TK_HEEDS_LEAST;
		else if (!tk_parse_choice(word, words, &index, NULL))
			return false;
		else if (index <= 2)
			taken.graph = index ? "stacks" : NULL;
		else if (index <= 4)
			taken.graph_order = words[index];
	}
	*printing = taken;
	return copy;
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_printing *printing = context;
	struct tk_listing *listing = &printing->summary.listing;

	switch (id) {
	case JSON:
		return listing->as_json = true;
	case LIST:
		return take_list(printing, argument, err);
	case 'n':
		printing->given |= TK_HEEDS_LIMIT;
		return tk_parse_count(argument, 0, UINT32_MAX, &listing->limit, err);
	case 's':
		return take_sort(printing, argument, err);
	case INVERTED:
		listing->is_inverted = true;
		return tk_printing_choose(printing, "tree", err);
	case TREE:
		return tk_printing_choose(printing, "tree", err);
	case DEPTH:
		printing->given |= TK_HEEDS_DEPTH;
		return tk_parse_count(argument, 0, ANY_DEPTH, &listing->depth, err);
	case LEAST:
		printing->given |= TK_HEEDS_LEAST;
		return tk_parse_percent(argument, &listing->least_percent, err);
	case STDIO:
		return true;
	case CHILDREN:
	case NO_CHILDREN:
		listing->by_total = id == CHILDREN;
		printing->graph_order = printing->graph_order ?: (id == CHILDREN ? "caller" : "callee");
		return true;
	case 'g':
		return (printing->graph = "tree");
	case CALL_GRAPH:
		return tk_printing_take_call_graph(printing, argument) ||
		       tk_fail(err, 0,
		               "'%s' is no kind of call graph\nUse --tree, --inverted or --list stacks.",
		               argument);
	default:
		tk_printing_set_functions(printing, argument);
		return tk_printing_choose(printing,
		                          id == CALLERS  ? "callers"
		                          : id == SOURCE ? "source"
		                                         : "asm",
		                          err);
	}
}

struct tk_option_group tk_printing_options(struct tk_printing *printing)
{
	return (struct tk_option_group){ options, take, printing };
}

/* perf's keys choose a listing, and what its rows are split by. */
static bool settle_perf_options(struct tk_printing *printing, struct tk_view *view,
                                struct tk_error *err)
{
	unsigned keys = printing->sort_keys;
	bool has_functions = !keys || keys & (TK_SORT_SYMBOL | TK_SORT_LINE);

	view->lines |= (keys & TK_SORT_LINE) != 0;
	if (keys & (TK_SORT_THREAD_NAME | TK_SORT_TID))
		view->split = keys & TK_SORT_TID ? TK_SPLIT_TID : TK_SPLIT_THREAD_NAME;
	if (printing->graph && printing->graph_order && strcmp(printing->graph_order, "callee") == 0)
		printing->summary.listing.is_inverted = true;
	if (printing->graph && !has_functions && keys & TK_SORT_BINARY)
		return tk_fail(err, 0, "a call tree is not split by binary: leave out -g, or --sort dso");
	if (printing->graph)
		return tk_printing_choose(printing, printing->graph, err);
	if (keys && printing->choice && has_functions && printing->choice != choices)
		return tk_check_heeded(TK_HEEDS_SORT, 0, "that listing", err);
	return has_functions ||
	       tk_printing_choose(printing, keys & TK_SORT_BINARY ? "binaries" : "threads", err);
}

bool tk_printing_settle(struct tk_printing *printing, struct tk_inputs *inputs,
                        struct tk_outputs *outputs, struct tk_error *err)
{
	struct tk_listing *listing = &printing->summary.listing;
	tk_auto(tk_buffer_clear) struct tk_buffer what = { 0 };

	if (!settle_perf_options(printing, &outputs->options.view, err))
		return false;
	const struct tk_list_choice *choice = printing->choice;
	bool is_asked = choice || listing->as_json;
	printing->is_wanted = is_asked || (!outputs->list.len && !outputs->format);
	if (!(printing->given & TK_HEEDS_LIMIT))
		listing->limit = listing->as_json ? 0 : DEFAULT_LIMIT;
	if (!(printing->given & TK_HEEDS_LEAST))
		listing->least_percent = TK_USUAL_LEAST_PERCENT;
	if (printing->given & TK_HEEDS_DEPTH && !listing->depth)
		listing->depth = ANY_DEPTH;
	listing->limit = listing->limit ?: SIZE_MAX;
	if (choice) {
		printing->summary.list = choice->print;
		inputs->filter.spares_holders = choice->print == tk_list_locks;
		tk_buffer_printf(&what, "--%s%s", choice->has_option ? "" : "list ", choice->name);
	}
	if (choice && choice->print == tk_list_asm &&
	    !tk_inputs_add_binary_folders(inputs, &outputs->places))
		return tk_fail_memory(err);
	outputs->given |= printing->given;
	return tk_outputs_settle(outputs, is_asked, err) &&
	       tk_outputs_check_heeded(outputs,
	                               choice                ? choice->heeds
	                               : printing->is_wanted ? FUNCTIONS
	                                                     : 0,
	                               choice                ? tk_buffer_string(&what)
	                               : printing->is_wanted ? "the summary"
	                                                     : NULL,
	                               err);
}

static bool has_what_to_list(const struct tk_summary *summary, struct tk_error *err)
{
	if (summary->list == tk_list_memory && !tk_summary_fact(summary, TK_FACT_HAS_BLOCKS))
		return tk_fail(err, 0, "it has no memory to list\nRecord with -e alloc.");
	if ((summary->list == tk_list_waits || summary->list == tk_list_locks) &&
	    tk_metric_mode(summary->metric) == TK_MODE_CPU)
		return tk_fail(err, 0, "%s has no waits to list\n%s",
		               tk_metric_what(summary->profile, summary->metric),
		               tk_profile_find_metric(summary->profile, "waits")
		                   ? "Give --event waits."
		                   : "Record with --mode wall.");
	return true;
}

/* JSON is made first, so that a failure leaves no half of it. */
static bool print_json(struct tk_summary *summary, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer json = { 0 };
	FILE *memory = tk_buffer_open(&json);
	bool ok = memory && tk_summary_print_json(summary, summary->listing.limit, memory, err);

	if (!tk_buffer_close(memory))
		return tk_fail_memory(err);
	if (ok)
		fwrite(json.data, 1, json.len, stdout);
	return ok;
}

bool tk_printing_print(struct tk_printing *printing, const struct tk_profile *profile,
                       const struct tk_write_options *how, struct tk_error *err)
{
	struct tk_summary *summary = &printing->summary;
	struct tk_listing *listing = &summary->listing;

	listing->sources = how->sources;
	if (!listing->as_json && printing->choice && printing->choice->has_option) {
		listing->out = stdout;
		listing->width = tk_terminal_width(stdout);
		tk_listing_begin(listing, profile, &how->view);
		if (!summary->list(listing, err) || !tk_flush_results(err))
			return false;
		tk_say_other_events(profile, &how->view);
		return true;
	}
	if (!tk_summary_build(summary, profile, &how->view, err) || !has_what_to_list(summary, err) ||
	    !(listing->as_json ? print_json(summary, err)
	                       : tk_summary_print(summary, listing->limit, stdout, err)) ||
	    !tk_flush_results(err))
		return false;
	if (!listing->as_json)
		tk_say_warnings(&summary->warnings);
	return true;
}
