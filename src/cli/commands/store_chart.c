#include "cli/commands/store_chart.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/numbering.h"
#include "base/text.h"
#include "format/json.h"
#include "profile/labels.h"

#define MOST_BARS 300
#define MOST_SERIES 9

struct cell {
	uint32_t second; /* since 1970 */
	uint32_t set;
	float amount; /* in seconds, or events */
};

/* One recording's sums. */
struct digest {
	TK_VEC(struct cell) cells;
	uint64_t start_unix_ns;
	uint64_t end_unix_ns;
	const char *unit;
	struct timespec changed; /* of the file, when it was read */
	bool is_final;
	bool is_damaged;
};

struct share {
	uint32_t value;
	double amount;
};

struct drawing {
	struct tk_chart *chart;
	struct tk_inputs *inputs;
	const struct tk_selection *selection;
	struct tk_store store;
	tk_store_entries entries;
	TK_VEC(const struct digest *) digests;
	tk_ids damaged;                     /* the indexes of such entries, of those that are shown */
	uint64_t first_second, last_second; /* of all that there is */
	uint64_t start_second, step, bar_count;
	uint32_t *values; /* by set: its value of the key plus 1, or 0 if it is left out */
	TK_VEC(struct share) shares;
	double *bars; /* series by series; the last is for all others */
};

static void drawing_clear(struct drawing *d)
{
	tk_store_close(&d->store);
	tk_vec_clear(&d->entries);
	tk_vec_clear(&d->digests);
	tk_vec_clear(&d->shares);
	tk_vec_clear(&d->damaged);
	free(d->values);
	free(d->bars);
}

static void free_digests(struct tk_map *digests)
{
	for (size_t i = 0; i < digests->cap; i++) {
		struct digest *digest = tk_map_pointer(digests->slots[i].value);

		if (digest)
			tk_vec_clear(&digest->cells);
		free(digest);
	}
	tk_map_clear(digests);
}

void tk_chart_clear(struct tk_chart *chart)
{
	free_digests(&chart->digests);
	tk_profile_free(tk_move(chart->sets));
}

static uint64_t key_of(const struct tk_store_entry *entry)
{
	return tk_hash_bytes(entry->name, strlen(entry->name));
}

static void forget_the_deleted(struct drawing *d)
{
	struct tk_map kept = { 0 };

	for (size_t i = 0; i < d->entries.len; i++) {
		uint64_t key = key_of(&d->entries.at[i]);
		uint64_t digest = tk_map_get(&d->chart->digests, key);

		if (digest && tk_map_put(&kept, key, digest))
			tk_map_remove(&d->chart->digests, key);
	}
	free_digests(&d->chart->digests);
	d->chart->digests = kept;
}

/* A sample's own labels overrule its program's. */
static uint32_t set_of(struct tk_profile *sets, const struct tk_profile *profile,
                       const struct tk_sample *sample, struct tk_map *known)
{
	uint32_t outer = profile->programs.at[profile->threads.at[sample->thread].program].labels;
	uint64_t set = tk_map_get(known, tk_map_pair(outer, sample->labels));

	if (set)
		return (uint32_t)set - 1;
	uint32_t all = tk_profile_copy_labels(sets, profile, outer);
	for (uint32_t own = tk_profile_copy_labels(sets, profile, sample->labels); own;
	     own = sets->labels.at[own].rest)
		all = tk_profile_relabel(sets, all, sets->labels.at[own].key, sets->labels.at[own].value);
	tk_map_put(known, tk_map_pair(outer, sample->labels), (uint64_t)all + 1);
	return all;
}

static bool add_amount(struct digest *digest, struct tk_map *places, struct cell cell)
{
	uint64_t place = tk_map_get(places, tk_map_pair(cell.second, cell.set));

	if (place)
		digest->cells.at[place - 1].amount += cell.amount;
	return place || (tk_vec_push(&digest->cells, cell) &&
	                 tk_map_put(places, tk_map_pair(cell.second, cell.set), digest->cells.len));
}

/* Of wall time it takes what was spent on the CPU. A wait is spread over its seconds. */
static bool sum_up(struct digest *digest, struct tk_profile *sets, const struct tk_profile *profile,
                   uint32_t metric)
{
	tk_auto(tk_map_clear) struct tk_map known = { 0 };
	tk_auto(tk_map_clear) struct tk_map places = { 0 };
	bool is_time = tk_metric_is_time(profile, &profile->metrics.at[metric]);
	bool is_off_cpu = profile->metrics.at[metric].kind == TK_METRIC_WAITING;
	bool ok = true;

	digest->cells.len = 0;
	digest->start_unix_ns = tk_profile_fact_number(profile, TK_FACT_START_UNIX);
	digest->end_unix_ns = digest->start_unix_ns + tk_profile_fact_number(profile, TK_FACT_DURATION);
	digest->unit = profile->metrics.at[metric].kind == TK_METRIC_BYTES_ALLOCATED ? "bytes a second"
	               : !is_time                                                    ? "events a second"
	               : is_off_cpu                                                  ? "threads waiting"
	                                                                             : "cores";
	for (size_t i = 1; ok && digest->start_unix_ns && i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];
		uint64_t time_ns = digest->start_unix_ns + sample->time_ns;
		uint64_t end_ns = TK_MIN(time_ns + sample->duration_ns, digest->end_unix_ns);
		struct cell cell = { (uint32_t)(time_ns / TK_SECOND), set_of(sets, profile, sample, &known),
			                 is_time ? (float)tk_seconds(sample->weight) : (float)sample->weight };

		if (sample->metric != metric)
			continue;
		if (sample->state == TK_STATE_RUNNING)
			ok = add_amount(digest, &places, cell);
		for (uint64_t part_ns; ok && is_off_cpu && time_ns < end_ns;
		     time_ns += part_ns, cell.second++) {
			part_ns = TK_MIN(end_ns - time_ns, TK_SECOND - time_ns % TK_SECOND);
			cell.amount = (float)tk_seconds(part_ns);
			ok = add_amount(digest, &places, cell);
		}
	}
	return ok && !sets->failed;
}

/* NULL when memory runs out. */
static const struct digest *digest_of(struct drawing *d, const struct tk_store_entry *entry)
{
	struct digest *digest = tk_map_get_pointer(&d->chart->digests, key_of(entry));
	struct stat now = { 0 };

	fstatat(d->store.fd, entry->name, &now, AT_SYMLINK_NOFOLLOW);
	if (digest && digest->is_final &&
	    memcmp(&digest->changed, &now.st_ctim, sizeof(now.st_ctim)) == 0)
		return digest;
	if (!digest && (digest = calloc(1, sizeof(*digest))) &&
	    !tk_map_put_pointer(&d->chart->digests, key_of(entry), digest))
		free(tk_move(digest));
	tk_auto_close int fd = tk_store_open_file(&d->store, entry->name);
	bool is_final = fd < 0 || !tk_store_is_growing(fd);
	struct tk_reading reading = { 0 };
	tk_auto(tk_profile_free_local) struct tk_profile *profile =
		tk_store_input_one(&reading, &d->store, d->selection->path, entry->name);
	if (!digest || !profile)
		return NULL;
	struct tk_view view = { 0 };
	if (!tk_choose_event(profile, d->inputs->reading.event, &view, NULL) ||
	    !tk_inputs_narrow(d->inputs, profile, NULL))
		profile->samples.len = 1;
	digest->changed = now.st_ctim;
	digest->is_final = is_final;
	digest->is_damaged = reading.was_damaged;
	return sum_up(digest, d->chart->sets, profile, view.metric) ? digest : NULL;
}

static bool find_extent(struct drawing *d, struct tk_period bounds)
{
	uint64_t first_ns = UINT64_MAX;
	uint64_t last_ns = 0;

	for (size_t i = d->entries.len; i--;) {
		const struct tk_store_entry *entry = &d->entries.at[i];
		const struct digest *digest = NULL;

		if (!tk_period_touches(bounds, entry))
			continue;
		if (entry->end_unix_ns > last_ns && !(digest = digest_of(d, entry)))
			return false;
		uint64_t start_ns = entry->start_unix_ns ?: digest ? digest->start_unix_ns : 0;
		first_ns = start_ns ? TK_MIN(first_ns, start_ns) : first_ns;
		last_ns = TK_MAX(last_ns, digest ? digest->end_unix_ns : 0);
	}
	last_ns = last_ns ?: tk_clock_ns(CLOCK_REALTIME);
	last_ns = TK_MIN(last_ns, bounds.until_unix_ns ?: UINT64_MAX);
	d->last_second = (last_ns + TK_SECOND - 1) / TK_SECOND;
	d->first_second =
		TK_MIN(TK_MAX(first_ns, bounds.since_unix_ns) / TK_SECOND, d->last_second - 1);
	return true;
}

static void choose_bars(struct drawing *d, uint64_t last_ns)
{
	static const uint32_t steps[] = { 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600 };
	struct tk_period period = d->selection->period;
	uint64_t end = (period.until_unix_ns + TK_SECOND - 1) / TK_SECOND ?: d->last_second;
	uint64_t start =
		period.since_unix_ns / TK_SECOND
			?: TK_MAX(d->first_second, last_ns ? end - TK_MIN(end, last_ns / TK_SECOND) : 0);

	end = TK_MAX(end, start + 1);
	for (size_t i = 0; !i || (end - start) / d->step > MOST_BARS; i++)
		d->step = i < TK_COUNT(steps) ? steps[i] : 2 * d->step;
	d->start_second = start / d->step * d->step;
	d->bar_count = (end - d->start_second + d->step - 1) / d->step;
}

static bool gather(struct drawing *d)
{
	struct tk_period shown = { d->start_second * TK_SECOND,
		                       (d->start_second + d->bar_count * d->step) * TK_SECOND };

	for (size_t i = 0; i < d->entries.len; i++) {
		if (!tk_period_touches(shown, &d->entries.at[i]))
			continue;
		const struct digest *digest = digest_of(d, &d->entries.at[i]);
		if (!digest || !tk_vec_push(&d->digests, digest) ||
		    (digest->is_damaged && !tk_vec_push(&d->damaged, (uint32_t)i)))
			return false;
	}
	return true;
}

/* That of the newest recording that has samples. */
static const char *unit_of(const struct drawing *d)
{
	for (size_t i = d->digests.len; i--;) {
		if (d->digests.at[i]->cells.len)
			return d->digests.at[i]->unit;
	}
	return "cores";
}

/* Adds each cell to the bar, or with no bars yet to the share, of its value. */
static void distribute(struct drawing *d, const uint32_t *series_by_value)
{
	const char *unit = unit_of(d);

	for (size_t i = 0; i < d->digests.len; i++) {
		const struct digest *digest = d->digests.at[i];

		for (size_t n = 0; digest->unit == unit && n < digest->cells.len; n++) {
			const struct cell *cell = &digest->cells.at[n];
			uint64_t bar = (cell->second - d->start_second) / d->step;
			uint32_t value = d->values[cell->set];

			if (!value-- || bar >= d->bar_count)
				continue;
			if (series_by_value)
				d->bars[series_by_value[value] * d->bar_count + bar] += cell->amount;
			else
				d->shares.at[value] =
					(struct share){ value, d->shares.at[value].amount + cell->amount };
		}
	}
}

static int compare_shares(const void *a, const void *b)
{
	return TK_COMPARE(((const struct share *)b)->amount, ((const struct share *)a)->amount);
}

static bool fill_bars(struct drawing *d, const char *key)
{
	const struct tk_profile *sets = d->chart->sets;
	size_t count = tk_strings_count(&sets->strings);
	tk_auto_free uint8_t *marks = tk_filter_mark_labels(&d->selection->filter, sets);
	tk_auto_free uint32_t *series = calloc(count, sizeof(*series));

	d->values = calloc(sets->labels.len, sizeof(*d->values));
	d->bars = calloc((MOST_SERIES + 1) * d->bar_count, sizeof(*d->bars));
	if (!marks || !series || !d->values || !d->bars || !tk_vec_resize(&d->shares, count))
		return false;
	for (uint32_t set = 0; set < sets->labels.len; set++)
		d->values[set] = marks[set] == UINT8_MAX ? tk_profile_find_label(sets, set, key) + 1 : 0;
	distribute(d, NULL);
	tk_vec_sort(&d->shares, compare_shares);
	while (d->shares.len && d->shares.at[d->shares.len - 1].amount <= 0)
		d->shares.len--;
	for (size_t i = 0; i < d->shares.len; i++)
		series[d->shares.at[i].value] = (uint32_t)TK_MIN(i, MOST_SERIES);
	distribute(d, series);
	return true;
}

static void write_series(const struct drawing *d, size_t index, FILE *out)
{
	const double *bars = d->bars + index * d->bar_count;

	fputc('{', out);
	TK_JSON_LIST(out, "rates", 0, d->bar_count, fprintf(out, "%.5g", bars[i] / (double)d->step));
	if (index < MOST_SERIES)
		tk_json_text(out, "value", tk_profile_text(d->chart->sets, d->shares.at[index].value));
	fputc('}', out);
}

static void write_json(const struct drawing *d, FILE *out)
{
	const struct tk_profile *sets = d->chart->sets;

	fprintf(out, "{\"start\":%" PRIu64 ",\"step\":%" PRIu64 ",\"count\":%" PRIu64, d->start_second,
	        d->step, d->bar_count);
	tk_json_text(out, "folder", d->selection->path);
	tk_json_text(out, "unit", unit_of(d));
	fprintf(out, ",\"recordings\":%zu,", d->entries.len);
	TK_JSON_LIST(out, "damaged", 0, d->damaged.len,
	             tk_text_write_json(out, d->entries.at[d->damaged.at[i]].name));
	fputc(',', out);
	TK_JSON_LIST(out, "series", 0, TK_MIN(d->shares.len, MOST_SERIES + 1), write_series(d, i, out));
	fputc(',', out);
	TK_JSON_LIST(out, "values", 0, d->shares.len,
	             tk_text_write_json(out, tk_profile_text(sets, d->shares.at[i].value)));
	tk_auto(tk_numbering_clear) struct tk_numbering keys = { 0 };
	for (size_t id = 1; id < sets->labels.len; id++)
		tk_number(&keys, sets->labels.at[id].key);
	fputc(',', out);
	TK_JSON_LIST(out, "keys", 0, keys.ids.len,
	             tk_text_write_json(out, tk_profile_text(sets, keys.ids.at[i])));
	fputc('}', out);
}

bool tk_chart_write(struct tk_chart *chart, struct tk_inputs *inputs,
                    const struct tk_selection *selection, uint64_t last_ns, const char *key,
                    FILE *out, struct tk_error *err)
{
	tk_auto(drawing_clear) struct drawing d = { chart, inputs, selection, TK_STORE_CLOSED };
	struct tk_period bounds;

	if (!tk_inputs_period(inputs, &bounds, err) || !tk_store_open(&d.store, selection->path, err))
		return false;
	if (!tk_store_list(&d.store, &d.entries))
		return tk_fail(err, errno, "cannot list %s", selection->path);
	forget_the_deleted(&d);
	if (!(chart->sets = chart->sets ?: tk_profile_new()) || !find_extent(&d, bounds))
		return tk_fail_memory(err);
	choose_bars(&d, last_ns);
	if (!gather(&d) || !fill_bars(&d, key))
		return tk_fail_memory(err);
	write_json(&d, out);
	return true;
}
