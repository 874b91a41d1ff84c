/* Command lines, parsed and explained from one table. Main thread only. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "process/procfs.h"
#include "profile/states.h"

/* An argument in lower case lists its choices. tools/describe makes the manual page and the
 * completions from what these print. */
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

struct tk_syntax {
	const char *usage;
	const char *const *examples; /* up to a NULL */
	bool ends_with_command;      /* so its options end at the first other word */
	bool is_perl_style;          /* so a long option may have one hyphen, and any case */
	struct tk_option_group groups[10];
};

enum tk_parsed {
	TK_PARSED,
	TK_PARSED_HELP, /* it has been printed */
	TK_PARSED_BADLY,
};

/* Leaves *rest at the other words, which end with a NULL. Reports what is wrong itself. */
enum tk_parsed tk_parse_options(const struct tk_syntax *syntax, int argc, char **argv,
                                char ***rest);

/* Reports a mistake on the command line of `command`. */
void tk_complain_of_usage(const char *command, const struct tk_error *err);

bool tk_parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *value,
                    struct tk_error *err);
/* Seconds, or a number with one of the units ms, s, m, h and d. */
bool tk_parse_duration(const char *text, uint64_t *ns, struct tk_error *err);
/* The same, but not 0. */
bool tk_parse_span(const char *text, uint64_t *ns, struct tk_error *err);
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
