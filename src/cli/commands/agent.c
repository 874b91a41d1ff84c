#include <malloc.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/commands/agent_metrics.h"
#include "cli/commands/commands.h"
#include "cli/options/alloc.h"
#include "cli/options/label_option.h"
#include "cli/options/push_options.h"
#include "cli/options/sampling.h"
#include "cli/say.h"
#include "net/spool.h"
#include "process/permissions.h"
#include "record/recorder.h"

#define FREQUENCY_HZ 19
#define SHORTEST_INTERVAL_NS (100 * TK_MS)
#define LAST_PUSH_NS (5 * TK_SECOND)

struct agent {
	struct tk_record_options options;
	struct tk_target target;
	struct tk_java_launch java;
	struct tk_alloc_choice alloc;
	const char *path;
	struct tk_store store;
	struct tk_rolling rolling;
	tk_label_list labels;
	const char *url;
	struct tk_push_choice push;
	struct tk_metrics metrics;

	struct tk_recorder *recorder;
	struct tk_pusher *pusher;
	struct tk_spool *spool;
	uint64_t recordings; /* that have been seen to be finished */
	bool is_troubled;
};

enum {
	STORE = TK_LONG_ONLY,
	MAX_AGE,
	MAX_SIZE,
	INTERVAL,
	PUSH,
};

static const char usage[] =
	"Usage: takibi agent --dir DIR [OPTIONS] [-p PID | --container NAME | --cgroup PATH | -- "
	"COMMAND...]\n\n"
	"Samples all the time, into a rolling folder of recordings that report, diff and serve read.\n"
	"With no target it samples the whole machine. Nothing leaves it without --push.";

static const char *const examples[] = {
	"agent --dir /var/lib/takibi --label env=prod",
	"agent --dir profiles --push http://localhost:4040 -p 1234",
	NULL,
};

static const struct tk_option options[] = {
	{ STORE, "dir", "DIR", "the folder, which is made if it is missing" },
	{ MAX_AGE, "max-age", "TIME", "delete older recordings (default: 7d; 0 for never)" },
	{ MAX_SIZE, "max-size", "SIZE", "and the oldest beyond this (default: 1G; 0 for no limit)" },
	{ INTERVAL, "interval", "TIME", "begin a new recording this often (default: 60)" },
	{ 'F', "frequency", "HZ", "samples a second (default: 19)" },
	{ PUSH, "push", "URL", "send each finished recording to Pyroscope, or over OTLP/HTTP" },
	{ 0 },
};

static void agent_clear(struct agent *agent)
{
	tk_spool_free(agent->spool);
	tk_pusher_free(agent->pusher);
	tk_recorder_free(agent->recorder);
	tk_metrics_clear(&agent->metrics);
	tk_push_choice_clear(&agent->push);
	tk_vec_clear(&agent->labels);
	tk_store_close(&agent->store);
	tk_target_clear(&agent->target);
	tk_java_launch_clear(&agent->java);
	tk_alloc_choice_clear(&agent->alloc);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct agent *agent = context;

	switch (id) {
	case STORE:
		return (agent->path = argument);
	case MAX_AGE:
		return tk_parse_duration(argument, &agent->store.max_age_ns, err);
	case MAX_SIZE:
		return tk_parse_size(argument, &agent->store.max_bytes, err);
	case INTERVAL:
		return tk_parse_span(argument, &agent->rolling.interval_ns, err) &&
		       (agent->rolling.interval_ns >= SHORTEST_INTERVAL_NS ||
		        tk_fail(err, 0, "the time must be at least 100ms"));
	case PUSH:
		return (agent->url = argument);
	default:
		return tk_sampling_take(&agent->options, id, argument, err);
	}
}

static bool settle(struct agent *agent, char **words, struct tk_error *err)
{

	if (!agent->path)
		return tk_fail(err, 0, "say where to keep the recordings, with --dir");
	if (agent->push.has_any && !agent->url)
		return tk_fail(err, 0, "the options for pushing need --push URL");
	if (!tk_sampling_settle(&agent->options, false, err))
		return false;
	if (!agent->options.frequency_hz && !agent->options.period)
		agent->options.frequency_hz = FREQUENCY_HZ;
	if (!*words && !agent->target.scope.kind)
		tk_target_take_all(&agent->target);
	agent->rolling.folder = &agent->store;
	agent->rolling.labels = agent->labels.at;
	return tk_push_choice_settle(&agent->push, agent->url, err) &&
	       tk_target_settle(&agent->target, words, err) &&
	       tk_alloc_choice_settle(&agent->alloc, &agent->options, &agent->target, &agent->java,
	                              err) &&
	       tk_java_launch_settle(&agent->java, &agent->target, err);
}

/* The child is forked first, so that it has nothing of ours. */
static bool begin(struct agent *agent, struct tk_error *err)
{
	/* In the other modes it shows the kernel's frames of a sleep. */
	if (agent->options.mode == TK_MODE_CPU)
		tk_drop_needless_admin();
	if (!tk_target_prepare(&agent->target, err) ||
	    (agent->url && !(agent->pusher = tk_pusher_new(&agent->push.options, err))) ||
	    !tk_metrics_open(&agent->metrics, err) ||
	    !tk_store_open_to_write(&agent->store, agent->path, err) ||
	    (agent->url && !(agent->spool = tk_spool_new(&agent->store, agent->pusher, err))))
		return false;
	tk_target_fill_options(&agent->target, &agent->options);
	if (!(agent->recorder = tk_recorder_new(&agent->options, err)) ||
	    !(agent->metrics.roller = tk_roller_start(&agent->rolling, agent->recorder, err)))
		return false;
	agent->metrics.pusher = agent->pusher;
	return !agent->spool || tk_spool_start(agent->spool, err);
}

static void announce(const struct agent *agent)
{
	tk_say("recording %s to %s, with the %s sampler", agent->options.target, agent->path,
	       tk_recorder_sampler_name(agent->recorder));
	if (agent->url)
		tk_say("pushing to %s", agent->push.options.http.url);
	if (agent->metrics.server)
		tk_say("counters are at %s/metrics", tk_server_url(agent->metrics.server));
}

static void tell_news(struct agent *agent)
{
	struct tk_roller *roller = agent->metrics.roller;
	struct tk_error err;

	while (tk_roller_take_warning(roller, &err))
		tk_say("warning: %s", err.message);
	bool is_troubled = tk_roller_trouble(roller, &err);
	if (is_troubled && !agent->is_troubled)
		tk_say("%s: %s\nSampling goes on, and the newest recordings wait in memory.", agent->path,
		       err.message);
	if (!is_troubled && agent->is_troubled)
		tk_say("%s can be written again", agent->path);
	agent->is_troubled = is_troubled;
	if (agent->pusher)
		tk_say_notices(agent->pusher);
}

static void look_after(struct agent *agent)
{
	uint64_t recordings = tk_roller_counts(agent->metrics.roller).recordings;

	tell_news(agent);
	tk_metrics_work(&agent->metrics, false);
	if (recordings == agent->recordings)
		return;
	agent->recordings = recordings;
	if (agent->spool)
		tk_spool_wake(agent->spool);
#ifdef __GLIBC__
	/* What a burst took would otherwise stay ours for good. */
	malloc_trim(0);
#endif
}

/* A command is recorded on its way out too, however long that takes. */
static void watch(struct agent *agent)
{
	for (;; look_after(agent)) {
		enum tk_news news = tk_target_wait(&agent->target, tk_recorder_done_fd(agent->recorder));

		if (news != TK_NEWS_NONE &&
		    !(news == TK_NEWS_SIGNAL && tk_target_is_launched(&agent->target)))
			return;
	}
}

static bool conclude(struct agent *agent)
{
	struct tk_error err = { 0 };
	bool ok = tk_recorder_finish(agent->recorder, &err);
	struct tk_rolling_counts counts = tk_roller_counts(agent->metrics.roller);

	if (agent->spool)
		tk_spool_finish(agent->spool, LAST_PUSH_NS);
	agent->is_troubled &= !ok;
	if (!ok) {
		tk_say("%s: %s", agent->path, err.message);
		agent->is_troubled = true;
	}
	tell_news(agent);
	tk_metrics_work(&agent->metrics, true);
	tk_say("recorded %s samples, and lost %s",
	       tk_grouped(counts.samples - counts.unstored_samples).text,
	       tk_grouped(counts.lost_samples + counts.unstored_samples).text);
	if (agent->pusher && tk_pusher_counts(agent->pusher).waiting_recordings)
		tk_say("some are yet to be pushed, by the next run or by 'takibi push'");
	return ok;
}

static int carry_out(struct agent *agent)
{
	struct tk_error err = { 0 };

	if (!begin(agent, &err))
		return tk_exit_with(&err, TK_EXIT_OWN_FAILURE);
	announce(agent);
	int status = tk_target_run(&agent->target);
	if (status)
		return status;
	watch(agent);
	bool ok = conclude(agent);
	tk_metrics_clear(&agent->metrics);
	tk_recorder_free(tk_move(agent->recorder));
	status = tk_target_finish(&agent->target, NULL);
	return ok ? status : TK_EXIT_OWN_FAILURE;
}

static int run(struct tk_invocation *call)
{
	tk_auto(agent_clear) struct agent agent = {
		.options.is_rolling = true,
		.target = TK_TARGET_EMPTY,
		.alloc = TK_ALLOC_CHOICE_USUAL,
		.store = { -1, .max_age_ns = TK_STORE_DEFAULT_AGE_NS, .max_bytes = TK_STORE_DEFAULT_SIZE },
		.rolling.interval_ns = TK_ROLLING_DEFAULT_INTERVAL_NS,
	};
	struct tk_option_group groups[] = {
		{ options, take, &agent },
		tk_label_options(&agent.labels),
		tk_metrics_options(&agent.metrics),
		tk_push_choice_options(&agent.push),
		tk_target_options(&agent.target),
		tk_target_wide_options(&agent.target),
		tk_sampling_options(&agent.options),
		tk_alloc_choice_options(&agent.alloc),
		tk_sampling_java_options(&agent.java),
		{ 0 },
	};

	if (!tk_parse_options(call, groups) || !settle(&agent, call->words, &call->err))
		return tk_exit_early(call);
	return carry_out(&agent);
}

const struct tk_command tk_command_agent = {
	"agent",
	"sample all the time into a rolling folder, and perhaps push it",
	run,
	usage,
	examples,
	.ends_with_command = true,
	.passes_status_on = true,
};
