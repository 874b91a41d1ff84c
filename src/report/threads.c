/* The samples, added up by their threads, their processes and their labels. */
#include "profile/labels.h"
#include "report/lists.h"
#include "report/sums.h"

/* Each row has the thread that it last went by. */
struct rows {
	struct tk_sums sums;
	tk_ids threads; /* by the id of a sum */
};

static void rows_clear(struct rows *rows)
{
	tk_sums_clear(&rows->sums);
	tk_vec_clear(&rows->threads);
}

/* A thread that was renamed, or a process that ran several programs, is one row. */
static bool add_up(struct rows *rows, const struct tk_listing *listing, enum tk_split split)
{
	const struct tk_profile *profile = listing->profile;
	tk_auto_free uint64_t *values = calloc(profile->threads.len, sizeof(*values));
	bool ok = values && tk_vec_resize(&rows->threads, profile->threads.len + 1);

	for (size_t i = 1; ok && i < profile->samples.len; i++)
		values[profile->samples.at[i].thread] +=
			tk_lens_value(&listing->lens, &profile->samples.at[i]);
	for (uint32_t id = 0; ok && id < profile->threads.len; id++) {
		const struct tk_thread *thread = &profile->threads.at[id];
		const struct tk_program *program = &profile->programs.at[thread->program];
		struct tk_sum_key key = { program->pid, thread->tid, thread->tid ? 0 : thread->name };

		if (split == TK_SPLIT_THREAD_NAME)
			key = (struct tk_sum_key){ thread->name };
		if (split == TK_SPLIT_PROCESS)
			key = (struct tk_sum_key){ program->pid, 0, program->pid ? 0 : program->name };
		if (values[id])
			rows->threads.at[tk_sums_add(&rows->sums, key.a, key.b, key.c, values[id])] = id;
	}
	return ok && tk_sums_rank(&rows->sums);
}

static void print_row(const struct tk_listing *listing, enum tk_split split, size_t index,
                      const struct tk_thread *thread, uint64_t value)
{
	const struct tk_profile *profile = listing->profile;
	const struct tk_program *program = &profile->programs.at[thread->program];
	const char *name =
		tk_profile_text(profile, split == TK_SPLIT_PROCESS ? program->name : thread->name);
	uint32_t container = tk_profile_find_label(profile, program->labels, TK_LABEL_CONTAINER);
	FILE *out = listing->out;

	if (!listing->as_json) {
		int taken = tk_listing_print_amount(listing, value);

		taken += split != TK_SPLIT_THREAD_NAME ? fprintf(out, "%7u  ", program->pid) : 0;
		taken += split == TK_SPLIT_TID ? fprintf(out, "%7u  ", thread->tid) : 0;
		tk_listing_print_name(listing, taken, *name ? name : "[unknown]");
		fputc('\n', out);
		return;
	}
	tk_listing_begin_row(listing, index, name, value);
	if (split == TK_SPLIT_THREAD_NAME)
		return;
	fprintf(out, ", \"pid\": %u", program->pid);
	tk_listing_add_text(listing, "container", tk_profile_text(profile, container));
	if (split == TK_SPLIT_TID) {
		fprintf(out, ", \"tid\": %u", thread->tid);
		tk_listing_add_text(listing, "process", tk_profile_text(profile, program->name));
	}
}

static bool list_rows(const struct tk_listing *listing, enum tk_split split, struct tk_error *err)
{
	static const char *const headings[] = { [TK_SPLIT_THREAD_NAME] = "Threads",
		                                    [TK_SPLIT_PROCESS] = "    PID  Process",
		                                    [TK_SPLIT_TID] = "    PID      TID  Thread" };
	tk_auto(rows_clear) struct rows rows = { 0 };

	if (!add_up(&rows, listing, split))
		return tk_fail_memory(err);
	size_t count = TK_MIN(rows.sums.ranked.len, listing->limit);
	if (listing->as_json)
		tk_listing_begin_list(listing, split == TK_SPLIT_PROCESS ? "processes" : "threads");
	else
		fprintf(listing->out, "\n" TK_AMOUNT_HEADINGS "%s\n", headings[split]);
	for (size_t i = 0; i < count; i++) {
		uint32_t id = rows.sums.ranked.at[i];

		print_row(listing, split, i, &listing->profile->threads.at[rows.threads.at[id]],
		          rows.sums.weights.at[id]);
	}
	if (listing->as_json)
		tk_listing_end_list(listing, count);
	return true;
}

bool tk_list_threads(const struct tk_listing *listing, struct tk_error *err)
{
	bool is_by_name = listing->lens.view.split == TK_SPLIT_THREAD_NAME;

	return list_rows(listing, is_by_name ? TK_SPLIT_THREAD_NAME : TK_SPLIT_TID, err);
}

bool tk_list_processes(const struct tk_listing *listing, struct tk_error *err)
{
	return list_rows(listing, TK_SPLIT_PROCESS, err);
}

/* A sample's own label hides its program's. */
static bool add_up_labels(struct tk_sums *sums, const struct tk_listing *listing)
{
	const struct tk_profile *profile = listing->profile;
	const struct tk_label *labels = profile->labels.at;
	tk_auto(tk_sums_clear) struct tk_sums sets = { 0 };

	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];
		uint32_t shared = profile->programs.at[profile->threads.at[sample->thread].program].labels;
		uint64_t value = tk_lens_value(&listing->lens, sample);

		if (value && (sample->labels || shared))
			tk_sums_add(&sets, sample->labels, shared, 0, value);
	}
	for (size_t id = 1; id < sets.weights.len; id++) {
		const struct tk_sum_key *set = &sets.keys.at[id];

		for (uint32_t at = set->a; at; at = labels[at].rest)
			tk_sums_add(sums, labels[at].key, labels[at].value, 0, sets.weights.at[id]);
		for (uint32_t at = set->b; at; at = labels[at].rest) {
			if (!tk_profile_find_label(profile, set->a, tk_profile_text(profile, labels[at].key)))
				tk_sums_add(sums, labels[at].key, labels[at].value, 0, sets.weights.at[id]);
		}
	}
	return !sets.failed && tk_sums_rank(sums);
}

bool tk_list_labels(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_sums_clear) struct tk_sums sums = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

	if (!add_up_labels(&sums, listing))
		return tk_fail_memory(err);
	size_t count = TK_MIN(sums.ranked.len, listing->limit);
	if (listing->as_json)
		tk_listing_begin_list(listing, "labels");
	else
		fputs(count ? "\n" TK_AMOUNT_HEADINGS "Label\n" : "\nNo sample has a label.\n",
		      listing->out);
	for (size_t i = 0; i < count; i++, name.len = 0) {
		const char *key = tk_profile_text(listing->profile, sums.keys.at[sums.ranked.at[i]].a);
		const char *text = tk_profile_text(listing->profile, sums.keys.at[sums.ranked.at[i]].b);
		uint64_t value = sums.weights.at[sums.ranked.at[i]];

		tk_buffer_printf(&name, "%s=%s", key, text);
		if (listing->as_json) {
			tk_listing_begin_row(listing, i, tk_buffer_string(&name), value);
			tk_listing_add_text(listing, "key", key);
			tk_listing_add_text(listing, "value", text);
		} else {
			tk_listing_print_name(listing, tk_listing_print_amount(listing, value),
			                      tk_buffer_string(&name));
			fputc('\n', listing->out);
		}
	}
	if (listing->as_json)
		tk_listing_end_list(listing, count);
	return true;
}
