#include "net/batches.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/pprof.h"
#include "profile/heap.h"
#include "profile/labels.h"
#include "profile/states.h"
#include "profile/waits.h"
#include "unwind/unwind.h"

#define SLICE_NS (10 * TK_SECOND)
/* A wait from elsewhere could claim to last for centuries. */
#define MOST_SLICES_OF_A_WAIT 10000
#define STAGGER_NS 10000

void tk_batches_clear(struct tk_batches *batches)
{
	tk_flat_clear(&batches->flat);
	tk_table_clear(&batches->series);
}

static bool label_programs(struct tk_profile *profile, const char *const *labels,
                           struct tk_error *err)
{
	uint32_t key = tk_profile_string(profile, TK_LABEL_SERVICE);
	uint32_t unknown = tk_profile_string(profile, "unknown_service");

	for (size_t id = 0; id < profile->programs.len; id++) {
		struct tk_program *program = &profile->programs.at[id];

		if (!tk_profile_add_labels(profile, &program->labels, labels, err))
			return false;
		uint32_t container = tk_profile_find_label(profile, program->labels, TK_LABEL_CONTAINER);
		if (tk_profile_find_label(profile, program->labels, TK_LABEL_SERVICE))
			continue;
		/* "postgres: checkpointer" is a part of the service postgres. */
		const char *name = tk_profile_text(profile, program->name);
		const char *role = strstr(name, ": ");
		tk_auto_free char *start = role ? strndup(name, (size_t)(role - name)) : NULL;
		uint32_t own = start ? tk_profile_string(profile, start) : program->name;
		program->labels = tk_profile_intern(profile, labels, program->labels, key,
		                                    container ?: own ?: unknown);
	}
	return true;
}

/* Pyroscope refuses a type with a hyphen, and parts its own names of types with colons. */
static void rename_metrics(struct tk_profile *profile)
{
	for (uint32_t id = 1; id < profile->metrics.len; id++) {
		const char *type = tk_pprof_type_of(profile, id).name;
		tk_auto_free char *name = strdup(type);

		for (char *at = name; at && *at; at++)
			*at = isascii(*at) && isalnum((unsigned char)*at) ? *at : '_';
		profile->failed |= !name;
		if (name && strcmp(name, type) != 0)
			profile->metrics.at[id].name = tk_profile_string(profile, name);
	}
}

/* Or a minute's sleep would be drawn as a spike in its first slice. */
static void cut_waits(struct tk_profile *profile)
{
	for (size_t i = 1; i < profile->samples.len && !profile->failed; i++) {
		struct tk_sample *sample = &profile->samples.at[i];
		uint64_t room_ns = SLICE_NS - sample->time_ns % SLICE_NS;
		struct tk_sample rest = *sample;

		if (sample->duration_ns <= room_ns || sample->ticks < 2 ||
		    sample->duration_ns / SLICE_NS > MOST_SLICES_OF_A_WAIT)
			continue;
		uint64_t period_ns = rest.duration_ns / rest.ticks ?: 1;
		uint64_t ticks = (room_ns + period_ns - 1) / period_ns;
		if (ticks >= rest.ticks)
			continue;
		sample->ticks = ticks;
		sample->weight = ticks * (rest.weight / rest.ticks);
		sample->duration_ns = ticks * period_ns;
		rest.ticks -= ticks;
		rest.weight -= sample->weight;
		rest.time_ns += sample->duration_ns;
		rest.duration_ns -= sample->duration_ns;
		profile->failed |= !tk_vec_push(&profile->samples, rest);
	}
}

/* Each set of labels makes a series, so paths and addresses are left out. */
static void label_states(struct tk_profile *profile)
{
	uint32_t key = tk_profile_string(profile, TK_PPROF_STATE);

	for (size_t i = 1; i < profile->samples.len; i++) {
		struct tk_sample *sample = &profile->samples.at[i];
		const char *state = tk_state_names[TK_MIN(sample->state, TK_STATE_BLOCKED)];

		if (tk_profile_find_label(profile, sample->labels, TK_LABEL_WAIT_ON))
			sample->labels = tk_profile_label_wait(profile, sample->labels,
			                                       tk_sample_reason(profile, sample), "", "");
		if (tk_metric_mode(&profile->metrics.at[sample->metric]) != TK_MODE_CPU)
			sample->labels =
				tk_profile_relabel(profile, sample->labels, key, tk_profile_string(profile, state));
	}
}

/* What is held is one picture, at the end. Backends know that of a heap's two usual types, and
 * would add up any other over time. A class would make a series of each. */
static void arrange_memory(struct tk_profile *profile, uint64_t duration_ns)
{
	tk_auto_free uint8_t *roles = calloc(profile->metrics.len, sizeof(*roles));
	uint32_t class = tk_profile_string(profile, TK_LABEL_CLASS);
	enum {
		FLOW = 1,
		LEVEL,
		LEFT_OUT
	};
	size_t kept = 1;

	profile->failed |= !roles;
	for (uint32_t id = 1; roles && id < profile->metrics.len; id++) {
		const char *name = tk_profile_text(profile, profile->metrics.at[id].name);

		if (tk_metric_is_of_heap(profile, id))
			roles[id] = !tk_metric_is_held(profile, id)        ? FLOW
			            : tk_starts_with(name, TK_METRIC_LIVE) ? LEVEL
			                                                   : LEFT_OUT;
	}
	for (size_t i = 1; roles && i < profile->samples.len; i++) {
		struct tk_sample *sample = &profile->samples.at[i];

		if (roles[sample->metric] && sample->labels)
			sample->labels = tk_profile_relabel(profile, sample->labels, class, 0);
		if (roles[sample->metric] == LEVEL)
			sample->time_ns = duration_ns - TK_MIN(duration_ns, SLICE_NS / 2);
		if (roles[sample->metric] != LEFT_OUT)
			profile->samples.at[kept++] = *sample;
	}
	profile->samples.len = TK_MIN(profile->samples.len, kept);
}

static bool cut_stacks(struct tk_flat *flat, size_t most_depth, uint32_t root_frame)
{
	tk_auto_free uint32_t *depths = calloc(tk_flat_step_count(flat), sizeof(*depths));
	tk_auto_free uint32_t *cuts = calloc(tk_flat_step_count(flat), sizeof(*cuts));
	tk_auto_free uint32_t *frames = calloc(most_depth, sizeof(*frames));

	if (!depths || !cuts || !frames)
		return false;
	for (size_t id = 1; id < tk_flat_step_count(flat); id++)
		depths[id] = depths[tk_flat_caller(flat, id)] + 1;
	frames[0] = root_frame;
	for (size_t i = 0; i < flat->samples.len; i++) {
		uint32_t step = flat->samples.at[i].step;

		if (depths[step] > most_depth && !cuts[step]) {
			for (uint32_t n = (uint32_t)most_depth, at = step; --n; at = tk_flat_caller(flat, at))
				frames[n] = tk_flat_frame_id(flat, at);
			for (size_t n = 0; n < most_depth; n++) {
				cuts[step] = tk_trie_child(&flat->steps, cuts[step], frames[n]);
				if (!cuts[step])
					return false;
			}
		}
		flat->samples.at[i].step = cuts[step] ?: step;
	}
	return true;
}

static bool put_in_order(struct tk_batches *batches)
{
	struct tk_flat *flat = &batches->flat;
	const struct tk_profile *profile = flat->lens.profile;

	for (size_t i = 0; i < flat->samples.len; i++)
		flat->samples.at[i].key = flat->samples.at[i].sample->time_ns;
	if (!tk_vec_sort_by_key(&flat->samples))
		return false;
	for (size_t i = 0; i < flat->samples.len; i++) {
		const struct tk_sample *sample = flat->samples.at[i].sample;
		uint32_t program = profile->threads.at[sample->thread].program;
		struct tk_series_key key = { (uint32_t)(sample->time_ns / SLICE_NS) + 1,
			                         profile->programs.at[program].labels, sample->labels,
			                         sample->metric };

		if (!(flat->samples.at[i].key = tk_table_intern(&batches->series, &key)))
			return false;
	}
	return tk_vec_sort_by_key(&flat->samples);
}

bool tk_batches_build(struct tk_batches *batches, struct tk_profile *profile,
                      const struct tk_view *view, const char *const *labels, size_t most_depth,
                      struct tk_error *err)
{
	uint32_t cut =
		tk_profile_label_location(profile, tk_stop_label(TK_STOP_TOO_DEEP), TK_KIND_INCOMPLETE, 0);

	batches->duration_ns = tk_profile_fact_number(profile, TK_FACT_DURATION);
	batches->start_unix_ns = tk_profile_fact_number(profile, TK_FACT_START_UNIX)
	                             ?: tk_clock_ns(CLOCK_REALTIME) - batches->duration_ns;
	tk_profile_name_the_rest(profile);
	if (!label_programs(profile, labels, err))
		return false;
	cut_waits(profile);
	label_states(profile);
	arrange_memory(profile, batches->duration_ns);
	rename_metrics(profile);
	if (profile->failed)
		return tk_fail_memory(err);
	if (!tk_flat_build_all(&batches->flat, profile, view, err))
		return false;
	return ((!most_depth ||
	         cut_stacks(&batches->flat, most_depth, profile->locations.at[cut].frame)) &&
	        put_in_order(batches)) ||
	       tk_fail_memory(err);
}

static const struct tk_series_key *key_at(const struct tk_batches *batches, size_t index)
{
	return &batches->series.at[batches->flat.samples.at[index].key];
}

size_t tk_batches_end_of(const struct tk_batches *batches, size_t first, size_t most)
{
	size_t end = first;

	while (end < batches->flat.samples.len && end - first < most &&
	       key_at(batches, end)->slice == key_at(batches, first)->slice)
		end++;
	return end;
}

/* Pyroscope takes profiles with the same labels and millisecond for copies of one. So the later
 * parts of a series that was split start later, also where samples have no times. */
struct tk_series tk_batches_series(const struct tk_batches *batches, size_t first, size_t end)
{
	const struct tk_flat_sample *samples = batches->flat.samples.at;
	const struct tk_series_key *key = key_at(batches, first);
	struct tk_series series = { first, first, key->program_labels, key->sample_labels,
		                        key->metric };
	size_t earlier = first - tk_vec_rank(&batches->flat.samples, samples[first].key - 1);
	uint64_t start_ns = samples[first].sample->time_ns / SLICE_NS * SLICE_NS;
	uint64_t end_ns = TK_MIN(start_ns + SLICE_NS, batches->duration_ns);

	while (series.end < end && samples[series.end].key == samples[first].key)
		series.end++;
	end_ns = TK_MAX(end_ns, samples[series.end - 1].sample->time_ns + 1);
	if (earlier)
		start_ns = TK_MAX(samples[first].sample->time_ns, start_ns + TK_MS + earlier * STAGGER_NS);
	series.start_unix_ns = batches->start_unix_ns + start_ns;
	series.duration_ns = end_ns - TK_MIN(end_ns, start_ns);
	return series;
}

void tk_series_id(const struct tk_batches *batches, const struct tk_series *series, uint8_t *id)
{
	const struct tk_profile *profile = batches->flat.lens.profile;
	const struct tk_sample *sample = batches->flat.samples.at[series->first].sample;
	const char *host = tk_profile_text(
		profile, tk_profile_find_label(profile, series->program_labels, TK_LABEL_HOST));
	uint64_t seeds[] = { series->start_unix_ns, series->first, series->end,
		                 profile->threads.at[sample->thread].tid,
		                 tk_hash_bytes(host, strlen(host)) };
	uint64_t halves[2] = { tk_hash_bytes(seeds, sizeof(seeds)) };

	seeds[1] = ~seeds[1];
	halves[1] = tk_hash_bytes(seeds, sizeof(seeds));
	memcpy(id, halves, sizeof(halves));
	/* RFC 9562: version 8, for ids that are made in one's own way. */
	id[6] = (id[6] & 0x0f) | 0x80;
	id[8] = (id[8] & 0x3f) | 0x80;
}
