/* Writing JFR: one chunk, whose ticks are nanoseconds. Time and allocations become the JDK's own
 * events, since those are what Java's tools draw. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/jfr_chunk.h"
#include "format/jfr_layout.h"
#include "format/jfr_pools.h"
#include "format/jfr_read.h"
#include "format/jfr_types.h"
#include "profile/heap.h"
#include "profile/labels.h"
#include "profile/waits.h"

/* Each tick is an event of its own, and the JDK reads an event's size as an int. */
#define MOST_TICKS 50000000
#define LARGEST_POOL (1024 * TK_MIB)
/* Its integers are compressed, and it is the last chunk. */
#define HEADER_FLAGS 3
/* A time or a timeout that the event does not have. */
#define NO_TIME ((uint64_t)INT64_MIN)

struct writer {
	struct tk_flat flat;
	struct tk_jfr_pools pools;
	/* The metrics that get the JDK's events, or 0. A second one of a kind would be added to them.
	 */
	uint32_t running, waiting, allocated;
	uint64_t ticks, weight; /* of the running samples */
	struct tk_buffer events;
	struct tk_buffer body;
};

static void writer_clear(struct writer *w)
{
	tk_flat_clear(&w->flat);
	tk_jfr_pools_clear(&w->pools);
	tk_buffer_clear(&w->events);
	tk_buffer_clear(&w->body);
}

static void choose_metrics(struct writer *w, const tk_ids *metrics)
{
	const struct tk_profile *profile = w->flat.lens.profile;

	for (size_t i = 0; i < metrics->len; i++) {
		uint32_t id = metrics->at[i];
		const struct tk_metric *metric = &profile->metrics.at[id];
		const char *name = tk_profile_text(profile, metric->name);

		if (tk_metric_covers_cpu_time(metric) || strcmp(name, TK_METRIC_SAMPLES) == 0)
			w->running = w->running ?: id;
		if (metric->kind == TK_METRIC_WAITING || (w->running == id && tk_metric_mode(metric)))
			w->waiting = w->waiting ?: id;
		if (metric->kind == TK_METRIC_BYTES_ALLOCATED)
			w->allocated = w->allocated ?: id;
	}
}

static bool is_running(const struct writer *w, const struct tk_sample *sample)
{
	return sample->metric == w->running && sample->state == TK_STATE_RUNNING;
}

static const char *label_of(const struct writer *w, const struct tk_sample *sample, const char *key)
{
	const struct tk_profile *profile = w->flat.lens.profile;

	return tk_profile_text(profile, tk_profile_find_label(profile, sample->labels, key));
}

static void add_wait(struct writer *w, const struct tk_sample *sample, uint64_t thread,
                     uint64_t stack)
{
	enum tk_reason reason = tk_sample_reason(w->flat.lens.profile, sample);
	const char *on = label_of(w, sample, TK_LABEL_WAIT_ON);
	uint64_t address = strtoull(label_of(w, sample, TK_LABEL_LOCK), NULL, 16);
	enum tk_jfr_type_id type = tk_reason_is_lock(reason)   ? TK_JFR_MONITOR_EVENT
	                           : reason == TK_REASON_SLEEP ? TK_JFR_SLEEP_EVENT
	                                                       : TK_JFR_PARK_EVENT;

	tk_jfr_add_integers(&w->body, type, sample->time_ns, sample->weight, thread, stack);
	if (type == TK_JFR_SLEEP_EVENT)
		tk_jfr_add_integer(&w->body, sample->weight);
	else if (type == TK_JFR_MONITOR_EVENT)
		tk_jfr_add_integers(&w->body, tk_jfr_pool_class(&w->pools, *on ? on : "lock"), 0, address);
	else
		tk_jfr_add_integers(&w->body, tk_jfr_pool_class(&w->pools, tk_reason_name(reason)), NO_TIME,
		                    NO_TIME, 0);
}

static void add_own(struct writer *w, const struct tk_sample *sample, uint64_t thread,
                    uint64_t stack)
{
	const struct tk_profile *profile = w->flat.lens.profile;
	const struct tk_metric *metric = &profile->metrics.at[sample->metric];
	const char *texts[] = { tk_profile_text(profile, metric->name),
		                    tk_profile_text(profile, metric->unit),
		                    tk_metric_kind_name(metric->kind) };

	tk_jfr_add_integers(&w->body, TK_JFR_OWN_EVENT, sample->time_ns, thread, stack);
	for (size_t i = 0; i < TK_COUNT(texts); i++)
		tk_jfr_add_integer(&w->body, tk_jfr_pool_symbol(&w->pools, texts[i]));
	tk_jfr_add_integers(&w->body, sample->weight, sample->ticks);
}

static void add_sample(struct writer *w, const struct tk_flat_sample *flat)
{
	const struct tk_sample *sample = flat->sample;
	uint64_t thread = tk_jfr_pool_thread(&w->pools, sample->thread);
	uint64_t stack = tk_jfr_pool_stack(&w->pools, flat->step);

	if (is_running(w, sample)) {
		for (uint64_t i = 0; i < sample->ticks; i++) {
			tk_jfr_add_integers(&w->body, TK_JFR_EXECUTION_EVENT,
			                    sample->time_ns + sample->duration_ns / sample->ticks * i, thread,
			                    stack, TK_JFR_RUNNABLE);
			tk_jfr_add_event(&w->events, &w->body);
		}
		return;
	}
	if (sample->metric == w->waiting) {
		add_wait(w, sample, thread, stack);
	} else if (sample->metric == w->allocated) {
		uint64_t class = tk_jfr_pool_class(&w->pools, label_of(w, sample, TK_LABEL_CLASS));

		tk_jfr_add_integers(&w->body, TK_JFR_ALLOCATION_EVENT, sample->time_ns, thread, stack,
		                    class, sample->weight);
	} else {
		add_own(w, sample, thread, stack);
	}
	tk_jfr_add_event(&w->events, &w->body);
}

/* It is what tells a reader how much time a sample stands for. */
static void add_period(struct writer *w)
{
	const struct tk_profile *profile = w->flat.lens.profile;
	char period[32];

	if (!w->ticks || !tk_metric_is_time(profile, &profile->metrics.at[w->running]))
		return;
	snprintf(period, sizeof(period), "%" PRIu64 " ns", (w->weight + w->ticks / 2) / w->ticks);
	tk_jfr_add_integers(&w->body, TK_JFR_SETTING_EVENT, 0, TK_JFR_EXECUTION_EVENT);
	tk_jfr_add_string(&w->body, "period");
	tk_jfr_add_string(&w->body, period);
	tk_jfr_add_event(&w->events, &w->body);
}

static bool add_samples(struct writer *w, struct tk_error *err)
{
	for (size_t i = 0; i < w->flat.samples.len; i++) {
		const struct tk_sample *sample = w->flat.samples.at[i].sample;

		w->ticks += is_running(w, sample) ? TK_MIN(sample->ticks, MOST_TICKS + 1) : 0;
		w->weight += is_running(w, sample) ? sample->weight : 0;
	}
	if (w->ticks > MOST_TICKS)
		return tk_fail(
			err, 0,
			"JFR has an event for each sample, and takibi writes at most %s\nKeep a part "
			"with --from, --to or --thread, or write pprof.",
			tk_grouped(MOST_TICKS).text);
	add_period(w);
	for (size_t i = 0; i < w->flat.samples.len; i++) {
		add_sample(w, &w->flat.samples.at[i]);
		if (w->pools.stacks.bytes.len > LARGEST_POOL)
			return tk_fail(err, 0,
			               "JFR spells each stack out, and takibi writes at most 1 GiB of them\n"
			               "Keep a part with --from, --to or --thread.");
	}
	return true;
}

static void write_big_endian(FILE *out, uint64_t number, size_t size)
{
	while (size--)
		fputc((int)(number >> 8 * size & 0xff), out);
}

static bool write_jfr(const struct tk_profile *profile, const struct tk_write_options *options,
                      FILE *out, struct tk_error *err)
{
	tk_auto(writer_clear) struct writer w = { .pools.flat = &w.flat };
	tk_auto(tk_vec_clear) tk_ids metrics = { 0 };

	if (!tk_view_metrics(profile, &options->view, &metrics))
		return tk_fail_memory(err);
	if (!tk_flat_build_all(&w.flat, profile, &options->view, err))
		return false;
	choose_metrics(&w, &metrics);
	tk_jfr_add_metadata(&w.events);
	if (!add_samples(&w, err))
		return false;
	size_t checkpoint_pos = TK_JFR_HEADER_SIZE + w.events.len;
	tk_jfr_add_checkpoint(&w.events, &w.pools);
	if (w.events.failed)
		return tk_fail_memory(err);
	const uint64_t header[] = {
		TK_JFR_HEADER_SIZE + w.events.len,
		checkpoint_pos,
		TK_JFR_HEADER_SIZE, /* where the metadata is */
		tk_profile_fact_number(profile, TK_FACT_START_UNIX),
		tk_profile_fact_number(profile, TK_FACT_DURATION),
		0, /* the ticks at the start */
		TK_SECOND,
	};
	fwrite(TK_JFR_MAGIC, 1, sizeof(TK_JFR_MAGIC), out);
	write_big_endian(out, TK_JFR_VERSION << 16, sizeof(uint32_t));
	for (size_t i = 0; i < TK_COUNT(header); i++)
		write_big_endian(out, header[i], sizeof(*header));
	write_big_endian(out, HEADER_FLAGS, sizeof(uint32_t));
	fwrite(w.events.data, 1, w.events.len, out);
	return true;
}

const struct tk_format tk_format_jfr = {
	.name = "jfr",
	.extension = ".jfr",
	.holds_several_metrics = true,
	.write = write_jfr,
	.recognises = tk_jfr_recognises,
	.read = tk_jfr_read,
};
