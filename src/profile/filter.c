#include "profile/filter.h"

#include "base/buffer.h"
#include "profile/describe.h"
#include "profile/heap.h"

enum {
	FOCUSED = 1,
	IGNORED = 2
};

void tk_filter_clear(struct tk_filter *filter)
{
	tk_pattern_clear(&filter->thread);
	tk_pattern_clear(&filter->process);
	for (size_t i = 0; i < TK_MOST_LABEL_PATTERNS; i++)
		tk_pattern_clear(&filter->labels[i]);
	tk_pattern_clear(&filter->focus);
	tk_pattern_clear(&filter->ignore);
}

static struct tk_pattern *spare_label(struct tk_filter *filter, struct tk_error *err)
{
	for (size_t i = 0; i < TK_MOST_LABEL_PATTERNS; i++) {
		if (!filter->labels[i].text)
			return &filter->labels[i];
	}
	tk_error_set(err, 0, "at most %d labels can be asked for", TK_MOST_LABEL_PATTERNS);
	return NULL;
}

bool tk_filter_add_exact_label(struct tk_filter *filter, const char *text, struct tk_error *err)
{
	struct tk_pattern *pattern = spare_label(filter, err);

	if (pattern)
		*pattern = (struct tk_pattern){ text, .is_exact = true };
	return pattern;
}

bool tk_filter_add_label(struct tk_filter *filter, const char *text, struct tk_error *err)
{
	const char *equals = strchr(text, '=');

	if (equals && equals > text && equals[1] && !strpbrk(text, "^$*+?|()[]{}\\"))
		return tk_filter_add_exact_label(filter, text, err);
	struct tk_pattern *pattern = spare_label(filter, err);
	return pattern && tk_pattern_set(pattern, text, err);
}

static bool is_chosen(const struct tk_pattern *pattern, const char *name, uint32_t id)
{
	if (pattern->text && *pattern->text && !pattern->text[strspn(pattern->text, "0123456789")])
		return strtoull(pattern->text, NULL, 10) == id;
	return !pattern->text || tk_pattern_matches(pattern, name);
}

static bool *choose_threads(const struct tk_profile *profile, const struct tk_filter *filter)
{
	bool *chosen = calloc(profile->threads.len, sizeof(*chosen));

	for (size_t id = 0; chosen && id < profile->threads.len; id++) {
		const struct tk_thread *thread = &profile->threads.at[id];
		const struct tk_program *program = &profile->programs.at[thread->program];

		chosen[id] =
			is_chosen(&filter->thread, tk_profile_text(profile, thread->name), thread->tid) &&
			is_chosen(&filter->process, tk_profile_text(profile, program->name), program->pid);
	}
	return chosen;
}

uint8_t *tk_filter_mark_labels(const struct tk_filter *filter, const struct tk_profile *profile)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	uint8_t *marks = calloc(profile->labels.len, sizeof(*marks));

	for (size_t id = 0; marks && id < profile->labels.len; id++, text.len = 0) {
		const struct tk_label *label = &profile->labels.at[id];

		tk_buffer_printf(&text, "%s=%s", tk_profile_text(profile, label->key),
		                 tk_profile_text(profile, label->value));
		marks[id] = marks[label->rest];
		for (size_t i = 0; i < TK_MOST_LABEL_PATTERNS; i++) {
			if (!filter->labels[i].text ||
			    (id && tk_pattern_matches(&filter->labels[i], tk_buffer_string(&text))))
				marks[id] |= 1U << i;
		}
	}
	return marks;
}

static uint8_t *mark_stacks(const struct tk_profile *profile, const struct tk_filter *filter)
{
	tk_auto_free uint8_t *functions = calloc(profile->functions.len, 1);
	tk_auto_free uint32_t *frames = tk_profile_location_frames(profile);
	uint8_t *stacks = functions && frames ? calloc(profile->stacks.len, 1) : NULL;

	for (uint32_t id = 1; stacks && id < profile->functions.len; id++) {
		functions[id] = FOCUSED * tk_function_matches(profile, id, &filter->focus) |
		                IGNORED * tk_function_matches(profile, id, &filter->ignore);
	}
	for (size_t id = 1; stacks && id < profile->stacks.len; id++) {
		stacks[id] = stacks[profile->stacks.at[id].caller];
		for (uint32_t frame = frames[profile->stacks.at[id].location]; frame;
		     frame = profile->frames.at[frame].inlined_into)
			stacks[id] |= functions[profile->frames.at[frame].function];
	}
	return stacks;
}

/* Returns what is left of the span, which may be an instant. False if it lies outside. */
static bool clip(uint64_t *time_ns, uint64_t *span_ns, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t end_ns = TK_MIN(*time_ns + *span_ns, to_ns);

	if (*time_ns >= to_ns || (*span_ns ? end_ns <= from_ns : *time_ns < from_ns))
		return false;
	*span_ns = end_ns - TK_MAX(*time_ns, from_ns);
	*time_ns -= TK_MIN(*time_ns, from_ns);
	return true;
}

/* To the nearest whole number. */
static uint64_t part_of(uint64_t amount, uint64_t part, uint64_t whole)
{
	return (uint64_t)(((__uint128_t)amount * part + whole / 2) / whole);
}

static bool clip_sample(struct tk_sample *sample, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t whole_ns = sample->duration_ns;

	if (!clip(&sample->time_ns, &sample->duration_ns, from_ns, to_ns))
		return false;
	if (whole_ns && sample->duration_ns != whole_ns) {
		sample->ticks = part_of(sample->ticks, sample->duration_ns, whole_ns);
		sample->weight = part_of(sample->weight, sample->duration_ns, whole_ns);
	}
	return sample->ticks;
}

static bool has_labels(const struct tk_profile *profile, const uint8_t *marks, uint32_t thread,
                       uint32_t own)
{
	uint32_t program = profile->threads.at[thread].program;

	return (marks[own] | marks[profile->programs.at[program].labels]) == UINT8_MAX;
}

/* Whether it was allocated in the range, as it stood at the range's end. */
static bool clip_block(struct tk_block *block, const struct tk_filter *filter, uint64_t to_ns)
{
	uint64_t from_ns = filter->from_ns;

	if (block->time_ns >= to_ns ||
	    (block->time_ns < from_ns && !(filter->keeps_held && tk_block_end_ns(block) > from_ns)))
		return false;
	if (tk_block_end_ns(block) >= to_ns) {
		block->fate = TK_FATE_KEPT;
		block->end_ns = 0;
	}
	block->flags |= block->time_ns < from_ns ? TK_BLOCK_IS_ONLY_HELD : 0;
	block->time_ns -= TK_MIN(block->time_ns, from_ns);
	block->end_ns -= TK_MIN(block->end_ns, from_ns);
	return true;
}

bool tk_profile_filter(struct tk_profile *profile, const struct tk_filter *filter,
                       struct tk_error *err)
{
	tk_auto_free bool *threads = choose_threads(profile, filter);
	tk_auto_free uint8_t *stacks = mark_stacks(profile, filter);
	tk_auto_free uint8_t *labels = tk_filter_mark_labels(filter, profile);
	uint64_t to_ns = filter->to_ns ?: UINT64_MAX;
	uint64_t end_ns = TK_MIN(tk_profile_fact_number(profile, TK_FACT_DURATION), to_ns);
	size_t kept = 1;

	if (!threads || !stacks || !labels)
		return tk_fail_memory(err);
	for (size_t i = 1; i < profile->samples.len; i++) {
		struct tk_sample sample = profile->samples.at[i];
		bool is_kept = has_labels(profile, labels, sample.thread, sample.labels) &&
		               threads[sample.thread] &&
		               stacks[sample.stack] == (filter->focus.text ? FOCUSED : 0);

		is_kept |=
			filter->spares_holders && profile->metrics.at[sample.metric].kind == TK_METRIC_BLOCKING;
		if (is_kept && clip_sample(&sample, filter->from_ns, to_ns))
			profile->samples.at[kept++] = sample;
	}
	/* The kernel's count is of all the samples' time. */
	if (kept < profile->samples.len)
		tk_profile_set_number(profile, TK_FACT_CPU_TIME, 0);
	profile->samples.len = kept;
	kept = 1;
	for (size_t i = 1; i < profile->markers.len; i++) {
		struct tk_marker marker = profile->markers.at[i];

		if (threads[marker.thread] && has_labels(profile, labels, marker.thread, marker.labels) &&
		    clip(&marker.time_ns, &marker.duration_ns, filter->from_ns, to_ns))
			profile->markers.at[kept++] = marker;
	}
	profile->markers.len = kept;
	kept = 1;
	for (size_t i = 1; i < profile->blocks.len; i++) {
		struct tk_block block = profile->blocks.at[i];

		if (threads[block.thread] && has_labels(profile, labels, block.thread, block.labels) &&
		    stacks[block.stack] == (filter->focus.text ? FOCUSED : 0) &&
		    clip_block(&block, filter, to_ns))
			profile->blocks.at[kept++] = block;
	}
	profile->blocks.len = kept;
	profile->first_open_block = 0;
	tk_profile_derive_heap(profile);
	tk_profile_set_number(profile, TK_FACT_DURATION, end_ns - TK_MIN(end_ns, filter->from_ns));
	tk_profile_move_start(profile, (int64_t)filter->from_ns);
	return true;
}
