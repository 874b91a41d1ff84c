/* Command lines, parsed and explained from one table. Main thread only. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "process/procfs.h"
#include "profile/states.h"

/* dist/describe.c makes the manual page and the completions from these. It completes an argument
 * that is called FILE, DIR or PID, or that lists its choices, such as "self|total". */
struct tk_option {
	int id; /* its letter, or a number from TK_LONG_ONLY up */
	const char *name;
	const char *argument; /* NULL if it takes none */
	const char *help;
};

#define TK_LONG_ONLY 256
#define TK_MOST_FREQUENCY_HZ 100000

/* Options that belong together, up to one without a name, and what takes them. */
struct tk_option_group {
	const struct tk_option *options;
	bool (*take)(void *context, int id, const char *argument, struct tk_error *err);
	void *context;
};

struct tk_invocation;

struct tk_command {
	const char *name;
	const char *purpose;
	int (*run)(struct tk_invocation *call); /* yields the exit status */
	const char *usage;
	const char *const *examples; /* up to a NULL */
	const char *script; /* a link to takibi of this name, with or without .pl, runs it; or NULL */
	char optional_time; /* a letter that takes the next word only if that is a duration; or 0 */
	bool ends_with_command; /* so its options end at the first other word */
	bool passes_status_on;  /* so a wrong command line is TK_EXIT_OWN_FAILURE */
	bool is_perl_style;     /* so a long option may have one hyphen, and any case */
};

/* The options end with a NULL. */
typedef void tk_explainer(const struct tk_command *command, const struct tk_option *const *options);

/* One run of a command. Its caller sets the first four members. */
struct tk_invocation {
	const struct tk_command *command;
	int argc;
	char **argv;           /* argv[0] is the command's name, or its script's */
	tk_explainer *explain; /* answers --help in place of the usual text; or NULL */
	char **words;          /* those that are no options, up to a NULL */
	bool was_explained;
	struct tk_error err; /* what is wrong with the command line */
};

/* Hands each option to its group, and sets call->words. The groups end with an empty one. False
 * means that the command should not go on: see tk_exit_early(). */
bool tk_parse_options(struct tk_invocation *call, const struct tk_option_group *groups);

/* The exit status after --help, or after a mistake on the command line, which it reports from
 * call->err. */
int tk_exit_early(const struct tk_invocation *call);

bool tk_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *value,
                    struct tk_error *err);
/* Seconds, or a number with one of the units ms, s, m, h and d. */
bool tk_parse_duration(const char *text, uint64_t *ns, struct tk_error *err);
/* The same, but not 0. */
bool tk_parse_span(const char *text, uint64_t *ns, struct tk_error *err);
/* Bytes, or a number with one of K, M, G and T. */
bool tk_parse_size(const char *text, uint64_t *bytes, struct tk_error *err);
/* The index of text among the choices, which end with a NULL. */
bool tk_parse_choice(const char *text, const char *const choices[], unsigned *index,
                     struct tk_error *err);
/* "self" or "total". */
bool tk_parse_rank(const char *text, bool *by_total, struct tk_error *err);
/* It may end in %. */
bool tk_parse_percent(const char *text, double *percent, struct tk_error *err);
bool tk_parse_mode(const char *text, enum tk_mode *mode, struct tk_error *err);
/* Adds the running processes in a list with commas. A thread's id stands for its process. */
bool tk_parse_pids(const char *text, tk_pids *pids, struct tk_error *err);
