/* What is poor about a profile, and what would make it better. */
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "report/jit_hint.h"
#include "report/memory.h"
#include "report/summary.h"
#include "unwind/unwind.h"

#define FEW_SAMPLES 100
#define MAX_FILE_WARNINGS 10
#define LEAST_MAPPED_BYTES (16 * TK_MIB)
#define MAPPED_TIMES 10

static TK_PRINTF(2) void warn(struct tk_summary *summary, const char *format, ...)
{
	char text[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	tk_strings_intern(&summary->warnings, text, strlen(text));
}

static bool sampler_is(const struct tk_summary *summary, const char *name)
{
	return strcmp(tk_profile_fact_text(summary->profile, TK_FACT_SAMPLER), name) == 0;
}

/* The library and the gem have no -F. */
static const char *record_more(const struct tk_summary *summary)
{
	return sampler_is(summary, "bpf") || sampler_is(summary, "perf") ||
	               sampler_is(summary, "ptrace")
	           ? "Record for longer, or raise -F."
	           : "Record for longer, or sample more often.";
}

static const char *why_no_samples(const struct tk_summary *summary)
{
	if (summary->metrics.len > 1)
		return "Other events have some, and --event chooses one.";
	if (!summary->duration_ns)
		return "The target ended before sampling began. Shorten --delay.";
	if (!tk_metric_is_time(summary->profile, summary->metric))
		return "The event did not occur often enough. Record for longer, or lower -c.";
	if (tk_metric_mode(summary->metric) != TK_MODE_CPU)
		return record_more(summary);
	return "Record for longer, or while the target is busy. --mode wall shows where it waits.";
}

/* A program may well hold nothing at its end. */
static void check_memory(struct tk_summary *summary)
{
	struct tk_memory_totals totals = tk_memory_totals_of(summary->profile);

	if (totals.mapped > LEAST_MAPPED_BYTES && totals.mapped / MAPPED_TIMES > totals.allocated &&
	    !tk_profile_has_managed_frames(summary->profile))
		warn(summary,
		     "it mapped %s itself, and got only %s from malloc, so it may have an allocator of its "
		     "own\n'takibi report --event mmap' shows where. For each allocation, have it use "
		     "malloc.",
		     tk_bytes_text(totals.mapped).text, tk_bytes_text(totals.allocated).text);
	else if (!totals.allocated && !totals.live && !totals.mapped)
		warn(summary, "no allocation was sampled\nRecord for longer, or lower --alloc-interval.");
	else if (summary->is_of_heap && summary->independent_samples &&
	         summary->independent_samples < FEW_SAMPLES)
		warn(summary, "with so few samples, shares are rough\nRecord for longer, or lower "
		              "--alloc-interval.");
	if (totals.uncollected > totals.live && summary->metric->kind != TK_METRIC_BYTES_ALLOCATED &&
	    summary->is_of_heap && totals.uncollected > totals.allocated / 2)
		warn(summary,
		     "'live' has only what has survived a garbage collection, and most has met none\n"
		     "Record for longer, or have the program collect before the end, as 'jcmd PID "
		     "GC.run' does.");
}

static void check_count(struct tk_summary *summary)
{
	if (summary->has_memory)
		check_memory(summary);
	if (summary->is_of_heap)
		return;
	if (!summary->quality.samples)
		warn(summary, "no samples were taken\n%s", why_no_samples(summary));
	else if (!summary->metric->is_exact && summary->quality.samples < FEW_SAMPLES)
		warn(summary, "with so few samples, shares are rough\n%s", record_more(summary));
}

/* Lost time off the CPU is among the samples too, so that each thread adds up to its life. */
static uint64_t samples_taken(const struct tk_quality *quality)
{
	for (size_t i = 0; i < quality->cuts.len; i++) {
		if (strcmp(quality->cuts.at[i].name, tk_stop_label(TK_STOP_LOST)) == 0)
			return quality->samples - quality->cuts.at[i].count;
	}
	return quality->samples;
}

static void check_losses(struct tk_summary *summary)
{
	uint64_t lost = tk_summary_fact(summary, TK_FACT_LOST_SAMPLES);
	double percent = tk_percent(lost, lost + samples_taken(&summary->quality));

	if (percent >= 1 && sampler_is(summary, ""))
		warn(summary, "the profiler that made it lost %.0f%% of the samples", percent);
	else if (percent >= 1)
		warn(summary,
		     "%.0f%% of the samples were lost, because %s was stopped or could not keep up\n%s.",
		     percent, sampler_is(summary, TK_SAMPLER_IMPORTED) ? "perf" : "takibi",
		     summary->is_of_heap ? "Raise --alloc-interval" : "Lower -F");
	percent = tk_percent(tk_summary_fact(summary, TK_FACT_SKIPPED_TICKS), summary->quality.samples);
	if (percent >= 25)
		warn(summary,
		     "to keep up, takibi skipped %.0f%% of the ticks, and gave their time to the others\n"
		     "Shares are unbiased, but less precise than the count of samples suggests.",
		     TK_MIN(percent, 99));
	if (tk_summary_fact(summary, TK_FACT_LOST_EVENTS))
		warn(summary,
		     "news of some forks and mappings was lost, so some stacks may be cut or misnamed");
	if (tk_summary_fact(summary, TK_FACT_THROTTLED))
		warn(summary, "the kernel paused sampling, because it was too frequent\nLower -F.");
}

static void check_cpu_time(struct tk_summary *summary)
{
	const struct tk_quality *quality = &summary->quality;
	uint64_t used_ns = tk_summary_fact(summary, TK_FACT_CPU_TIME);
	uint64_t missed_ns = used_ns - TK_MIN(used_ns, quality->state_weights[TK_STATE_RUNNING]);
	uint64_t tick_ns = quality->samples ? quality->weight / quality->samples : TK_MS;
	const char *cause = "";

	if (!tk_metric_covers_cpu_time(summary->metric) || tk_summary_fact(summary, TK_FACT_PARTIAL) ||
	    tk_percent(missed_ns, used_ns) < 10 || missed_ns < FEW_SAMPLES * tick_ns)
		return;
	if (tk_summary_fact(summary, TK_FACT_USER_ONLY))
		cause = "\nWithout root, time in the kernel and short threads are missed. Run takibi with "
				"sudo.";
	else if (sampler_is(summary, "perf"))
		cause =
			"\nThe perf sampler misses threads that are shorter than a tick. Use --sampler bpf.";
	else if (sampler_is(summary, "ptrace"))
		cause =
			"\nThe ptrace sampler misses short work. 'takibi doctor' says how to get a better one.";
	warn(summary, "%.2f s of CPU time (%.0f%%) was not sampled%s", tk_seconds(missed_ns),
	     tk_percent(missed_ns, used_ns), cause);
}

static void check_bias(struct tk_summary *summary)
{
	if (tk_metric_covers_cpu_time(summary->metric) && tk_summary_fact(summary, TK_FACT_UNSTEADY))
		warn(summary,
		     "ptrace could not preempt the target, so system calls may have too large a share\n"
		     "Give takibi the target's CPUs and priority, or see 'takibi doctor' for another "
		     "sampler.");
}

static const char *cure_for_cut(const struct tk_summary *summary, const char *label)
{
	if (sampler_is(summary, TK_SAMPLER_IMPORTED) &&
	    strcmp(label, tk_stop_label(TK_STOP_TOO_DEEP)) == 0)
		return "\nRecord with 'takibi record', or with 'perf record --call-graph dwarf,65528'.";
	if (strcmp(label, tk_stop_label(TK_STOP_TOO_DEEP)) == 0 ||
	    strcmp(label, tk_stop_label(TK_STOP_NOT_COPIED)) == 0)
		return sampler_is(summary, "perf")
		           ? "\nThe perf sampler copies at most 64 KiB of one stack. "
		             "Use --sampler ptrace, or run takibi with sudo."
		           : "";
	if (strcmp(label, tk_stop_label(TK_STOP_IN_KERNEL)) == 0)
		return "\nWithout root, the perf sampler cannot look there. Use --sampler ptrace, or sudo.";
	if (strcmp(label, tk_stop_label(TK_STOP_NO_RULE)) == 0)
		return "\nBuild the code at their root with -fasynchronous-unwind-tables or "
			   "-fno-omit-frame-pointer.";
	return "";
}

static void check_stacks(struct tk_summary *summary)
{
	const struct tk_quality *quality = &summary->quality;
	double percent = tk_percent(quality->incomplete, quality->complete + quality->incomplete);

	if (percent >= 1 && quality->cuts.len)
		warn(summary, "%.0f%% of the stacks are cut; most of those hang under %s%s", percent,
		     quality->cuts.at[0].name, cure_for_cut(summary, quality->cuts.at[0].name));
}

static void check_names(struct tk_summary *summary)
{
	const struct tk_quality *quality = &summary->quality;

	if (!quality->unnamed.len || tk_percent(quality->unnamed.at[0].count, quality->frames) < 25)
		return;
	const char *binary = quality->unnamed.at[0].name;
	if (strcmp(binary, "[jit]") == 0)
		return;
	const char *cure =
		"\nInstall its debug symbols, set DEBUGINFOD_URLS, or use 'takibi report --debug-dir DIR'.";
	if (strcmp(binary, "[kernel]") == 0 && !sampler_is(summary, TK_SAMPLER_IMPORTED))
		cure = "\nThe kernel hides its addresses: sudo sysctl kernel.kptr_restrict=1";
	else if (*binary == '[')
		cure = "";
	warn(summary, "%.0f%% of the frames are in %s and have no name%s",
	     tk_percent(quality->unnamed.at[0].count, quality->frames), binary, cure);
}

static void check_generated_code(struct tk_summary *summary)
{
	const struct tk_quality *quality = &summary->quality;
	tk_auto(tk_buffer_clear) struct tk_buffer hint = { 0 };

	for (size_t i = 0; i < quality->unnamed.len; i++) {
		const struct tk_tally *unnamed = &quality->unnamed.at[i];

		if (strcmp(unnamed->name, "[jit]") != 0 || tk_percent(unnamed->count, quality->samples) < 1)
			continue;
		tk_add_jit_hint(&hint, summary->profile);
		warn(summary, "%s", tk_buffer_string(&hint));
	}
}

static void repeat_recorded_warnings(struct tk_summary *summary)
{
	const struct tk_profile *profile = summary->profile;
	size_t count = 0;

	for (size_t id = 1; id < profile->facts.len; id++) {
		const struct tk_fact *fact = &profile->facts.at[id];

		if (strcmp(tk_profile_text(profile, fact->key), TK_FACT_WARNING) == 0 &&
		    ++count <= MAX_FILE_WARNINGS)
			warn(summary, "%s", tk_profile_text(profile, fact->text));
	}
	if (count > MAX_FILE_WARNINGS)
		warn(summary, "and %zu more like these", count - MAX_FILE_WARNINGS);
}

void tk_summary_advise(struct tk_summary *summary)
{
	check_count(summary);
	check_losses(summary);
	check_cpu_time(summary);
	check_bias(summary);
	check_stacks(summary);
	check_names(summary);
	check_generated_code(summary);
	repeat_recorded_warnings(summary);
}
