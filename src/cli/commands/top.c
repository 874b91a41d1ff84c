#include <sys/ioctl.h>
#include <termios.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/options/sampling.h"
#include "cli/options/target.h"
#include "cli/say.h"
#include "record/recorder.h"
#include "report/lists.h"

#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_SCREEN "\033[H\033[J"
#define WINDOW 5 /* a table is about this many intervals */
#define HEAD_LINES 5
#define DEFAULT_LIMIT 20

struct top {
	struct tk_record_options options;
	struct tk_target target;
	uint64_t interval_ns;
	uint64_t limit;
	bool by_total;
	bool is_paused;
	bool has_screen;
	bool has_keys;
	struct termios terminal;
	size_t starts[WINDOW]; /* the first sample of each interval, oldest first */
	uint64_t starts_ns[WINDOW];
	struct tk_buffer table;
};

enum {
	SORT = TK_OPTION_SAMPLER + 1,
};

static const char usage[] =
	"Usage: takibi top [OPTIONS] -p PID[,PID] | --container NAME | --cgroup PATH | -a\n"
	"       takibi top [OPTIONS] -- COMMAND...\n\n"
	"Shows the hottest functions of the last few seconds, as they change. It writes no file.";

static const char *const examples[] = {
	"top -p 1234",
	NULL,
};

static const struct tk_option options[] = {
	{ 'i', "interval", "SECONDS", "how often to show a table (default: 1)" },
	{ 'd', "duration", "SECONDS", "stop after this long" },
	{ 'n', "limit", "N", "list N functions (default: as many as fit)" },
	{ SORT, "sort", "self|total", "what to rank by (default: self)" },
	{ 'F', "frequency", "HZ", "samples a second" },
	{ TK_OPTION_SAMPLER, "sampler", "auto|bpf|perf|ptrace", "by default, the best that works" },
	{ 0 },
};

static void top_clear(struct top *top)
{
	tk_target_clear(&top->target);
	tk_buffer_clear(&top->table);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct top *top = context;

	switch (id) {
	case 'i':
		return tk_parse_span(argument, &top->interval_ns, err);
	case 'n':
		return tk_parse_count(argument, 1, UINT32_MAX, &top->limit, err);
	case SORT:
		return tk_parse_rank(argument, &top->by_total, err);
	default:
		return tk_sampling_take(&top->options, id, argument, err);
	}
}

/* A launched command keeps the keyboard. */
static void take_terminal(struct top *top)
{
	const char *kind = getenv("TERM");

	top->has_screen = isatty(STDOUT_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
	top->has_keys =
		top->has_screen && !top->target.command && tcgetattr(STDIN_FILENO, &top->terminal) == 0;
	struct termios raw = top->terminal;
	raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	raw.c_cc[VSUSP] = _POSIX_VDISABLE;
	if (top->has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &raw);
	if (top->has_screen)
		fputs(ENTER_SCREEN "Sampling...", stdout);
	fflush(stdout);
}

/* The last table stays to be read. */
static void give_terminal_back(struct top *top)
{
	if (top->has_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &top->terminal);
	if (top->has_screen)
		printf(LEAVE_SCREEN "%s", tk_buffer_string(&top->table));
	fflush(stdout);
}

static size_t rows_that_fit(const struct top *top)
{
	struct winsize size;

	if (top->has_screen && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > HEAD_LINES)
		return TK_MIN(top->limit ?: UINT32_MAX, (size_t)size.ws_row - HEAD_LINES);
	return top->limit ?: DEFAULT_LIMIT;
}

/* It writes to memory, since the recording waits meanwhile. */
static void make_table(void *context, const struct tk_profile *profile, size_t named_samples)
{
	struct top *top = context;
	struct tk_view view = { .first_sample = top->starts[0], .end_sample = named_samples };
	struct tk_listing listing = { top->by_total, .limit = rows_that_fit(top),
		                          .width = tk_terminal_width(stdout) };
	uint64_t ticks = 0;

	tk_buffer_clear(&top->table);
	FILE *out = listing.out = tk_buffer_open(&top->table);
	if (!out)
		return;
	for (size_t i = view.first_sample; i < named_samples; i++)
		ticks += profile->samples.at[i].ticks;
	tk_text_write(out, top->options.target, TK_ESCAPE_PLAIN);
	fprintf(out, "\n%s samples in the last %.1f s, by %s%s\n", tk_grouped(ticks).text,
	        tk_seconds(tk_now_ns() - top->starts_ns[0]),
	        tk_profile_fact_text(profile, TK_FACT_SAMPLER),
	        top->has_keys ? ".  Keys: s self, t total, p pause, q quit" : "");
	tk_listing_begin(&listing, profile, &view);
	tk_list_functions(&listing, NULL);
	tk_buffer_close(out);
}

static void show(struct top *top, struct tk_recorder *recorder, bool is_due)
{
	size_t count = tk_recorder_look(recorder, make_table, top);

	if (is_due) {
		memmove(top->starts, top->starts + 1, (WINDOW - 1) * sizeof(*top->starts));
		memmove(top->starts_ns, top->starts_ns + 1, (WINDOW - 1) * sizeof(*top->starts_ns));
		top->starts[WINDOW - 1] = count;
		top->starts_ns[WINDOW - 1] = tk_now_ns();
	}
	printf(top->has_screen ? CLEAR_SCREEN "%s" : "%s\n", tk_buffer_string(&top->table));
	fflush(stdout);
}

/* False if it says to quit. */
static bool take_key(struct top *top, struct tk_recorder *recorder)
{
	char key = 'q';

	(void)!read(STDIN_FILENO, &key, 1);
	top->is_paused ^= key == 'p' || key == ' ';
	if (key == 's' || key == 't') {
		top->by_total = key == 't';
		show(top, recorder, false);
	}
	return key != 'q';
}

static void watch(struct top *top, struct tk_recorder *recorder)
{
	uint64_t next_ns = tk_now_ns() + top->interval_ns;
	uint64_t end_ns =
		top->options.duration_ns ? tk_now_ns() + top->options.duration_ns : UINT64_MAX;

	for (size_t i = 0; i < WINDOW; i++)
		top->starts_ns[i] = tk_now_ns();
	while (tk_now_ns() < end_ns && !ferror(stdout)) {
		enum tk_news news = tk_target_wait(&top->target, top->has_keys ? STDIN_FILENO : -1);

		if (news == TK_NEWS_READABLE ? !take_key(top, recorder) : news != TK_NEWS_NONE)
			return;
		if (tk_now_ns() < next_ns || top->is_paused)
			continue;
		show(top, recorder, true);
		uint64_t shown_ns = tk_now_ns();
		next_ns = TK_MAX(next_ns + top->interval_ns, shown_ns);
	}
}

static int carry_out(struct top *top)
{
	struct tk_error err = { 0 };

	if (!tk_target_prepare(&top->target, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	tk_target_fill_options(&top->target, &top->options);
	tk_auto(tk_recorder_free_local) struct tk_recorder *recorder =
		tk_recorder_new(&top->options, &err);
	if (!recorder || !tk_recorder_start(recorder, -1, &err))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	if (tk_target_run(&top->target))
		return TK_EXIT_FAILURE;
	take_terminal(top);
	watch(top, recorder);
	tk_recorder_hurry(recorder);
	tk_recorder_finish(recorder, NULL);
	if (!top->is_paused)
		show(top, recorder, true);
	give_terminal_back(top);
	tk_recorder_free(tk_move(recorder));
	tk_target_finish(&top->target, NULL);
	return TK_EXIT_OK;
}

static int run(struct tk_invocation *call)
{
	tk_auto(top_clear) struct top top = { .target = TK_TARGET_EMPTY, .interval_ns = TK_SECOND };
	struct tk_option_group groups[] = {
		tk_target_options(&top.target),
		tk_target_wide_options(&top.target),
		{ options, take, &top },
		{ 0 },
	};

	if (!tk_parse_options(call, groups) || !tk_target_settle(&top.target, call->words, &call->err))
		return tk_exit_early(call);
	return carry_out(&top);
}

const struct tk_command tk_command_top = {
	"top", "show the hottest functions, live", run, usage, examples, .ends_with_command = true,
};
