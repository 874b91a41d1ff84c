#include "standins/collapse.h"

#include <sched.h>

#include "cli/commands/commands.h"
#include "cli/io/input.h"
#include "cli/say.h"
#include "standins/expand.h"

/* They take turns at reading, so more would only wait. */
#define MOST_USUAL_WORKERS 16
#define MOST_WORKERS 256

struct collapsing {
	struct tk_collapse_options how;
	struct tk_expander expander;
	struct tk_reading reading;
};

enum {
	PID = TK_LONG_ONLY,
	TID,
	KERNEL,
	JIT,
	ADDRESSES,
	SOURCE_LINES,
	CONTEXT,
	ALL,
	INLINE,
	EVENT,
	WORKERS,
};

static const char usage[] =
	"Usage: takibi collapse [OPTIONS] [FILE...]\n\n"
	"Folds the text of 'perf script' into one line for each stack, as stackcollapse-perf.pl does.\n"
	"Without a file it reads standard input.";

static const char *const examples[] = {
	"collapse --all stacks.perf",
	NULL,
};

static const struct tk_option options[] = {
	{ PID, "pid", NULL, "start stacks with NAME-PID" },
	{ TID, "tid", NULL, "start stacks with NAME-PID/TID" },
	{ KERNEL, "kernel", NULL, "mark kernel frames with _[k]" },
	{ JIT, "jit", NULL, "mark generated code with _[j]" },
	{ ALL, "all", NULL, "both of those" },
	{ ADDRESSES, "addrs", NULL, "tell frames without a symbol apart by their addresses" },
	{ INLINE, "inline", NULL, "look up inlined functions in the binaries" },
	{ CONTEXT, "context", NULL, "with --inline, add :FILE:LINE to each" },
	{ SOURCE_LINES, "srcline", NULL, "add the lines that 'perf script -F +srcline' printed" },
	{ EVENT, "event-filter", "EVENT", "keep this event's samples (default: the first's)" },
	{ WORKERS, "workers", "N", "use this many threads (default: one for each CPU)" },
	{ 0 },
};

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct collapsing *c = context;
	struct tk_collapse_options *how = &c->how;
	bool *switches[] = { &how->with_pid,         &how->with_tid,       &how->marks_kernel,
		                 &how->marks_jit,        &how->with_addresses, &how->with_source_lines,
		                 &c->expander.adds_lines };
	uint64_t count;

	switch (id) {
	case ALL:
		return how->marks_kernel = how->marks_jit = true;
	case INLINE:
		how->expand = tk_expand;
		how->context = &c->expander;
		return true;
	case EVENT:
		how->event = *argument ? argument : NULL;
		return true;
	case WORKERS:
		return tk_parse_count(argument, 1, MOST_WORKERS, &count, err) &&
		       (how->workers = (unsigned)count);
	default:
		return *switches[id - PID] = true;
	}
}

static bool add_file(struct collapsing *c, struct tk_collapse *collapse, const char *name,
                     struct tk_error *err)
{
	tk_auto(tk_input_close) struct tk_input input = { 0 };

	if (!tk_input_open(&input, name, err))
		return false;
	if (input.content == TK_CONTENT_SCRIPT)
		return tk_input_settle(&input, tk_collapse_add(collapse, &input.stream, &input.notes, err),
		                       &c->reading, err);
	tk_fail_content(&input.stream, input.content, "perf script text", err);
	tk_error_wrap(err, "%s", input.name);
	if (input.content == TK_CONTENT_FOLDED)
		tk_error_advise(err, "'takibi flamegraph' draws those.");
	else if (input.content)
		tk_error_advise(err, "Pipe it in through 'takibi script -i FILE', or fold it with 'takibi "
		                     "report FILE -o -'.");
	return false;
}

static int carry_out(struct collapsing *c, char **names)
{
	tk_auto(tk_collapse_free_local) struct tk_collapse *collapse = tk_collapse_new(&c->how);
	struct tk_buffer notes = { 0 };
	struct tk_error err = { 0 };
	bool ok = collapse || tk_fail_memory(&err);

	for (; ok && *names; names++)
		ok = add_file(c, collapse, *names, &err);
	ok = ok && tk_collapse_write(collapse, stdout, &notes, &err) && tk_flush_results(&err);
	tk_say_notes(NULL, &notes);
	tk_expander_clear(&c->expander);
	if (!ok)
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	return c->reading.was_damaged ? TK_EXIT_FAILURE : TK_EXIT_OK;
}

static int run(struct tk_invocation *call)
{
	struct collapsing c = { .how.workers = 1 };
	struct tk_option_group groups[] = { { options, take, &c }, { 0 } };
	cpu_set_t cpus;

	if (sched_getaffinity(0, sizeof(cpus), &cpus) == 0)
		c.how.workers = (unsigned)TK_MIN(CPU_COUNT(&cpus), MOST_USUAL_WORKERS);
	if (!tk_parse_options(call, groups))
		return tk_exit_early(call);
	tk_buffer_results();
	return carry_out(&c, *call->words ? call->words : (char *[]){ "-", NULL });
}

const struct tk_command tk_command_collapse = {
	"collapse",
	"fold perf script text, in place of stackcollapse-perf.pl",
	run,
	usage,
	examples,
	.script = "stackcollapse-perf",
	.is_perl_style = true,
};
