#include "cli/commands/agent_metrics.h"

#include <inttypes.h>

#include "base/clock.h"
#include "cli/io/file.h"

#define WRITE_INTERVAL_NS (10 * TK_SECOND)

enum {
	SERVE = TK_LONG_ONLY,
	WRITE,
};

static const struct tk_option options[] = {
	{ SERVE, "metrics", "[IP:]PORT", "serve counters at /metrics (default IP: 127.0.0.1)" },
	{ WRITE, "metrics-file", "FILE", "write them there, as for node_exporter" },
	{ 0 },
};

/* One without help goes on from the one before it, with other labels. */
struct metric {
	const char *name;
	const char *help;
	uint64_t value;
};

void tk_metrics_clear(struct tk_metrics *metrics)
{
	tk_server_free(tk_move(metrics->server));
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_metrics *metrics = context;
	const char *colon = strrchr(argument, ':');
	int brackets = colon && *argument == '[' && colon[-1] == ']';
	uint64_t port;

	if (id == WRITE)
		return (metrics->file = argument);
	if (!tk_parse_count(colon ? colon + 1 : argument, 0, UINT16_MAX, &port, err))
		return false;
	metrics->port = (uint16_t)port;
	if (colon && colon > argument)
		snprintf(metrics->address, sizeof(metrics->address), "%.*s",
		         (int)(colon - argument) - 2 * brackets, argument + brackets);
	else
		snprintf(metrics->address, sizeof(metrics->address), "127.0.0.1");
	return true;
}

struct tk_option_group tk_metrics_options(struct tk_metrics *metrics)
{
	return (struct tk_option_group){ options, take, metrics };
}

static void add_metrics(struct tk_buffer *text, const struct metric *list, size_t count)
{
	for (const struct metric *metric = list; metric < list + count; metric++) {
		int len = (int)strcspn(metric->name, "{");

		if (metric->help)
			tk_buffer_printf(text, "# HELP takibi_%.*s %s\n# TYPE takibi_%.*s %s\n", len,
			                 metric->name, metric->help, len, metric->name,
			                 strstr(metric->name, "_total") ? "counter" : "gauge");
		tk_buffer_printf(text, "takibi_%s %" PRIu64 "\n", metric->name, metric->value);
	}
}

static void add_sampling(struct tk_buffer *text, struct tk_rolling_counts counts)
{
	const struct metric list[] = {
		{ "samples_total", "Samples that were recorded.", counts.samples },
		{ "incomplete_samples_total", "Those whose stacks were cut.", counts.incomplete_samples },
		{ "lost_samples_total{cause=\"overload\"}", "Samples that were lost.",
		  counts.lost_samples },
		{ "lost_samples_total{cause=\"disk\"}", NULL, counts.unstored_samples },
		{ "lost_side_events_total", "Forks, execs and mappings that were missed.",
		  counts.lost_side_events },
		{ "recordings_total", "Recordings that were finished.", counts.recordings },
		{ "write_failures_total", "Writes to the folder that failed.", counts.write_failures },
		{ "folder_bytes", "What the folder's recordings take on the disk.", counts.folder_bytes },
	};

	add_metrics(text, list, TK_COUNT(list));
}

static void add_pushing(struct tk_buffer *text, struct tk_push_counts counts)
{
	const struct metric list[] = {
		{ "pushes_total{result=\"sent\"}", "Tries to push a batch.", counts.sent_batches },
		{ "pushes_total{result=\"failed\"}", NULL, counts.failed_batches },
		{ "pushes_total{result=\"refused\"}", NULL, counts.refused_batches },
		{ "pushed_samples_total{result=\"sent\"}", "Samples in those batches.",
		  counts.sent_samples },
		{ "pushed_samples_total{result=\"refused\"}", NULL, counts.refused_samples },
		{ "pushed_bytes_total", "The size of those batches.", counts.sent_bytes },
		{ "push_expired_recordings_total", "Recordings that grew too old to push.",
		  counts.expired_recordings },
		{ "push_waiting_recordings", "Finished recordings that are yet to be pushed.",
		  counts.waiting_recordings },
		{ "push_last_success_timestamp_seconds", "When the backend last took a batch.",
		  counts.last_success_unix_ns / TK_SECOND },
	};

	add_metrics(text, list, TK_COUNT(list));
}

static void add_all(const struct tk_metrics *metrics, struct tk_buffer *text)
{
	add_sampling(text, tk_roller_counts(metrics->roller));
	if (metrics->pusher)
		add_pushing(text, tk_pusher_counts(metrics->pusher));
}

static bool answer(void *context, const struct tk_request *request, struct tk_reply *reply,
                   __attribute__((unused)) struct tk_error *err)
{
	if (strcmp(request->path, "metrics") == 0) {
		reply->type = "text/plain; version=0.0.4; charset=utf-8";
		add_all(context, &reply->body);
	}
	return true;
}

bool tk_metrics_open(struct tk_metrics *metrics, struct tk_error *err)
{
	tk_auto(tk_file_close) struct tk_file file = { metrics->file, -1 };
	struct tk_server_options server = { metrics->address, metrics->port, answer, metrics,
		                                .is_public = true };

	if (metrics->file && !tk_file_open(&file, err)) {
		tk_error_set(err, err->code, "cannot write %s", metrics->file);
		return false;
	}
	return !*metrics->address || (metrics->server = tk_server_new(&server, err));
}

/* On a full disk the old figures stay, and their age tells. */
static void write_file(const struct tk_metrics *metrics)
{
	tk_auto(tk_file_close) struct tk_file file = { metrics->file, -1 };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	struct tk_error err;

	add_all(metrics, &text);
	if (!text.failed && tk_file_open(&file, &err) &&
	    write(file.fd, text.data, text.len) == (ssize_t)text.len)
		tk_file_place(&file, false, &err);
}

void tk_metrics_work(struct tk_metrics *metrics, bool last)
{
	if (metrics->server)
		tk_server_work(metrics->server, 0);
	if (metrics->file && (last || tk_now_ns() >= metrics->next_write_ns)) {
		write_file(metrics);
		metrics->next_write_ns = tk_now_ns() + WRITE_INTERVAL_NS;
	}
}
