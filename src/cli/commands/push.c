#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/io/event.h"
#include "cli/io/input.h"
#include "cli/options/label_option.h"
#include "cli/options/push_options.h"
#include "cli/say.h"
#include "net/spool.h"

#define DEFAULT_PATIENCE_NS (120 * TK_SECOND)

struct push {
	struct tk_push_choice choice;
	tk_label_list labels;
	uint64_t patience_ns;
	struct tk_pusher *pusher;
	struct tk_reading reading;
	uint64_t ended_batches; /* when a failure was last seen */
	uint64_t failing_since_ns;
};

static const char usage[] =
	"Usage: takibi push [OPTIONS] FILE|DIR... URL\n\n"
	"Sends profiles to Pyroscope, or to an OpenTelemetry backend over OTLP/HTTP. Of a folder, it\n"
	"sends the finished recordings that have not been sent there yet.";

static const char *const examples[] = {
	"push takibi.tkb http://localhost:4040",
	"push /var/lib/takibi http://localhost:4318",
	NULL,
};

static const struct tk_option options[] = {
	{ TK_LONG_ONLY, "retry-for", "TIME", "give up on a failing backend after this (default: 2m)" },
	{ 0 },
};

static void push_clear(struct push *push)
{
	tk_pusher_free(push->pusher);
	tk_push_choice_clear(&push->choice);
	tk_vec_clear(&push->labels);
}

static bool take(void *context, __attribute__((unused)) int id, const char *argument,
                 struct tk_error *err)
{
	return tk_parse_duration(argument, context, err);
}

/* Pauses, and says whether to try again. */
static bool may_retry(struct push *push, enum tk_push_result result)
{
	struct tk_push_counts counts = tk_pusher_counts(push->pusher);
	uint64_t pause_ns = tk_pusher_pause_ns(push->pusher);
	struct timespec pause = tk_timespec(pause_ns);

	tk_say_notices(push->pusher);
	if (result == TK_PUSH_BLOCKED)
		return false;
	if (!push->failing_since_ns ||
	    push->ended_batches != counts.sent_batches + counts.refused_batches)
		push->failing_since_ns = tk_now_ns();
	push->ended_batches = counts.sent_batches + counts.refused_batches;
	if (tk_now_ns() + pause_ns - push->failing_since_ns > push->patience_ns) {
		tk_say("giving up: %s", tk_pusher_failure(push->pusher));
		return false;
	}
	nanosleep(&pause, NULL);
	return true;
}

static bool push_file(struct push *push, const char *name)
{
	const struct tk_push_options *wanted = &push->choice.options;
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto(tk_batches_clear) struct tk_batches batches = { 0 };
	struct tk_view view = { 0 };
	struct tk_error err = { 0 };

	if (!tk_input_read(&push->reading, name, profile, &err) ||
	    !tk_choose_event(profile, push->reading.event, &view, &err) ||
	    !tk_batches_build(&batches, profile, &view, wanted->labels, wanted->protocol->most_depth,
	                      &err))
		return tk_exit_with(&err, false);
	for (size_t done = 0; done < batches.flat.samples.len;) {
		enum tk_push_result result = tk_pusher_send(push->pusher, &batches, &done);

		if (result != TK_PUSH_DONE && !may_retry(push, result))
			return false;
	}
	return true;
}

static bool push_store(struct push *push, const char *name)
{
	tk_auto(tk_store_close) struct tk_store store = TK_STORE_CLOSED;
	struct tk_error err = { 0 };
	tk_auto(tk_spool_free_local) struct tk_spool *spool =
		tk_store_open(&store, name, &err) ? tk_spool_new(&store, push->pusher, &err) : NULL;

	if (!spool)
		return tk_exit_with(&err, false);
	for (enum tk_push_result result; (result = tk_spool_send(spool)) != TK_PUSH_DONE;) {
		if (!may_retry(push, result))
			return false;
	}
	return true;
}

static int carry_out(struct push *push, char **names, size_t count)
{
	struct tk_error err = { 0 };
	bool ok = true;

	signal(SIGPIPE, SIG_IGN);
	if (!(push->pusher = tk_pusher_new(&push->choice.options, &err)))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	for (size_t i = 0; ok && i < count; i++) {
		struct stat file;
		bool is_store = stat(names[i], &file) == 0 && S_ISDIR(file.st_mode);

		ok = (is_store ? push_store : push_file)(push, names[i]);
		tk_say_notices(push->pusher);
	}
	struct tk_push_counts counts = tk_pusher_counts(push->pusher);
	if (counts.expired_recordings)
		tk_say("warning: left %s of the recordings, as too old for the backend\n"
		       "If it takes older ones, raise --push-max-age.",
		       tk_grouped(counts.expired_recordings).text);
	if (counts.refused_samples)
		tk_say("%s samples were in batches that it refused",
		       tk_grouped(counts.refused_samples).text);
	tk_say("pushed %s samples in %s %s", tk_grouped(counts.sent_samples).text,
	       tk_grouped(counts.sent_batches).text, counts.sent_batches == 1 ? "batch" : "batches");
	ok &= !counts.refused_batches && !counts.unreadable_recordings && !push->reading.was_damaged;
	return ok ? TK_EXIT_OK : TK_EXIT_FAILURE;
}

static int run(struct tk_invocation *call)
{
	tk_auto(push_clear) struct push push = { .patience_ns = DEFAULT_PATIENCE_NS };
	struct tk_option_group groups[] = {
		tk_label_options(&push.labels),
		tk_push_choice_options(&push.choice),
		tk_reading_options(&push.reading),
		{ options, take, &push.patience_ns },
		{ 0 },
	};
	size_t count = 0;

	if (!tk_parse_options(call, groups))
		return tk_exit_early(call);
	char **words = call->words;
	while (words[count])
		count++;
	tk_error_set(&call->err, 0, "say what to push and where: a file or a folder, and a URL");
	if (count < 2 || !tk_push_choice_settle(&push.choice, words[count - 1], &call->err))
		return tk_exit_early(call);
	push.choice.options.labels = push.labels.at;
	return carry_out(&push, words, count - 1);
}

const struct tk_command tk_command_push = {
	"push", "send profiles to Pyroscope or to an OpenTelemetry backend", run, usage, examples,
};
