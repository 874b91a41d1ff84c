/* What `report` prints, and the options that choose it. Main thread only. */
#pragma once

#include "cli/io/inputs.h"
#include "cli/io/outputs.h"
#include "report/summary.h"

/* Those of perf's `--sort`. */
enum tk_sort_key {
	TK_SORT_SYMBOL = 1,
	TK_SORT_LINE = 2,
	TK_SORT_BINARY = 4,
	TK_SORT_THREAD_NAME = 8,
	TK_SORT_TID = 16,
};

/* Zeroed, it is the usual summary. */
struct tk_printing {
	struct tk_summary summary;
	const struct tk_list_choice *choice; /* or NULL */
	struct tk_pattern functions;
	unsigned given; /* a set of enum tk_heeded */
	/* From perf's options. */
	unsigned sort_keys;
	const char *graph;       /* the listing that -g stands for, or NULL */
	const char *graph_order; /* "caller", "callee" or NULL */

	bool is_wanted; /* for after tk_printing_settle(): anything is to be printed */
};

void tk_printing_clear(struct tk_printing *printing);

/* --list, --tree and the rest; and perf's names for some of them. */
struct tk_option_group tk_printing_options(struct tk_printing *printing);

/* By its name in the JSON. It fails if another was chosen. */
bool tk_printing_choose(struct tk_printing *printing, const char *name, struct tk_error *err);
/* The text is borrowed. What is no regular expression can still be a whole name. */
void tk_printing_set_functions(struct tk_printing *printing, const char *text);

/* For perf's `-g` and `--call-graph`. False if the text is none of its kinds of call graph. */
bool tk_printing_take_call_graph(struct tk_printing *printing, const char *text);

/* Settles the outputs too, and refuses an option that applies to none of them. */
bool tk_printing_settle(struct tk_printing *printing, struct tk_inputs *inputs,
                        struct tk_outputs *outputs, struct tk_error *err);

bool tk_printing_print(struct tk_printing *printing, const struct tk_profile *profile,
                       const struct tk_write_options *how, struct tk_error *err);
