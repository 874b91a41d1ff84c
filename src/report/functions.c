#include <inttypes.h>

#include "profile/describe.h"
#include "profile/quality.h"
#include "profile/ranking.h"
#include "report/lists.h"
#include "report/sums.h"

#define WIDEST_GROUP 32

static bool rank(struct tk_ranking *ranking, const struct tk_listing *listing, struct tk_error *err)
{
	struct tk_view view = tk_listing_view(listing);

	return tk_ranking_build(ranking, listing->profile, &view, err);
}

/* Its package, or else its file. */
static const char *home_of(const struct tk_profile *profile, uint32_t function)
{
	const char *package = tk_profile_package(profile, function);

	return tk_profile_origin(profile, function) != TK_ORIGIN_VM && *package
	           ? package
	           : tk_basename(tk_profile_function_path(profile, function));
}

/* Returns the width that it took. */
static int print_group(const struct tk_listing *listing, const char *group, size_t width)
{
	if (!width)
		return 0;
	tk_print_name(listing->out, listing->width ? width : 0, 0, group);
	fprintf(listing->out, "%*s  ", (int)(width - TK_MIN(width, tk_text_length(group))), "");
	return (int)width + 2;
}

static void print_functions(const struct tk_listing *listing, const struct tk_ranking *ranking,
                            size_t count, uint64_t samples)
{
	bool is_bytes = strcmp(ranking->tree.unit, TK_UNIT_BYTES) == 0;
	size_t group_width = 0;
	FILE *out = listing->out;

	for (size_t i = 0; i < count; i++)
		group_width = TK_MAX(group_width, tk_text_length(ranking->functions.at[i].group));
	group_width = TK_MIN(group_width, WIDEST_GROUP);
	fprintf(out, "\n%s   Self         Total        %*sFunction\n", is_bytes ? "           " : "",
	        group_width ? (int)group_width + 2 : 0, "");
	for (size_t i = 0; i < count; i++) {
		const struct tk_ranked *row = &ranking->functions.at[i];
		const char *home = home_of(listing->profile, row->function);
		int taken = is_bytes ? fprintf(out, " %10s", tk_bytes_text(row->self).text) : 0;

		taken +=
			fprintf(out, " %5.1f%% ±%-4.1f  %5.1f%% ±%-4.1f  ", tk_share(row->self, ranking->whole),
		            tk_margin_of_error(row->self, ranking->whole, samples),
		            tk_share(row->total, ranking->whole),
		            tk_margin_of_error(row->total, ranking->whole, samples));
		taken += print_group(listing, row->group, group_width);
		tk_listing_print_name(listing, taken + (int)tk_text_length(home) + 2, row->short_name);
		if (*home) {
			fputs(*home == '[' ? "  " : "  [", out);
			tk_text_write(out, home, TK_ESCAPE_PLAIN);
			fputs(*home == '[' ? "" : "]", out);
		}
		fputc('\n', out);
	}
}

static void add_members(const struct tk_listing *listing, const struct tk_ranked *row,
                        uint64_t samples)
{
	const struct tk_profile *profile = listing->profile;
	const struct tk_frame *frame = &profile->frames.at[row->frame];
	bool has_line = listing->lens.view.lines && frame->line;

	tk_listing_add_text(listing, "short_name", row->short_name);
	tk_listing_add_text(listing, "binary", tk_profile_function_path(profile, row->function));
	tk_listing_add_text(listing, "file",
	                    has_line ? tk_profile_text(profile, frame->file)
	                             : tk_function_file(profile, row->function));
	if (has_line)
		fprintf(listing->out, ", \"line\": %u", frame->line);
	if (*row->group)
		tk_listing_add_text(listing, "group", row->group);
	tk_listing_add_text(listing, "origin",
	                    tk_origin_name(tk_profile_origin(profile, row->function)));
	tk_listing_add_text(listing, "package", tk_profile_package(profile, row->function));
	fprintf(listing->out,
	        ", \"kind\": \"%s\", \"self\": %" PRIu64 ", \"total\": %" PRIu64
	        ", \"self_percent\": %.2f, \"total_percent\": %.2f, \"self_margin\": %.2f, "
	        "\"total_margin\": %.2f",
	        tk_kind_name(row->kind), row->self, row->total, tk_percent(row->self, listing->whole),
	        tk_percent(row->total, listing->whole),
	        tk_margin_of_error(row->self, listing->whole, samples),
	        tk_margin_of_error(row->total, listing->whole, samples));
}

bool tk_list_functions(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_ranking_clear) struct tk_ranking ranking = { 0 };
	uint64_t samples = listing->limit ? tk_lens_independent_samples(&listing->lens) : 0;

	if (listing->limit && !rank(&ranking, listing, err))
		return false;
	if (listing->by_total)
		tk_ranking_sort_by_total(&ranking);
	size_t count = TK_MIN(listing->limit, ranking.functions.len);
	if (!listing->as_json) {
		if (listing->limit)
			print_functions(listing, &ranking, count, samples);
		return true;
	}
	tk_listing_begin_list(listing, "functions");
	for (size_t i = 0; i < count; i++) {
		tk_listing_begin_row(listing, i, ranking.functions.at[i].name,
		                     ranking.functions.at[i].self);
		add_members(listing, &ranking.functions.at[i], samples);
	}
	tk_listing_end_list(listing, count);
	return true;
}

/* A way to add up the functions' own costs. */
struct summing {
	const char *key;
	const char *heading;
	const char *(*name_of)(const struct tk_lens *lens, uint32_t function);
	bool tells_origin;
};

static bool list_sums(const struct tk_listing *listing, const struct summing *summing,
                      struct tk_error *err)
{
	tk_auto(tk_ranking_clear) struct tk_ranking ranking = { 0 };
	tk_auto(tk_strings_clear) struct tk_strings names = { 0 };
	tk_auto(tk_sums_clear) struct tk_sums sums = { 0 };

	if (!rank(&ranking, listing, err))
		return false;
	for (size_t i = 0; i < ranking.functions.len && ranking.functions.at[i].self; i++) {
		const struct tk_ranked *row = &ranking.functions.at[i];
		const char *name = summing->name_of(&listing->lens, row->function);

		tk_sums_add(&sums, tk_strings_intern(&names, name, strlen(name)),
		            tk_strings_intern(&names, row->group, strlen(row->group)),
		            summing->tells_origin ? tk_profile_origin(listing->profile, row->function) : 0,
		            row->self);
	}
	if (!tk_sums_rank(&sums))
		return tk_fail_memory(err);
	size_t count = TK_MIN(listing->limit, sums.ranked.len);
	if (listing->as_json)
		tk_listing_begin_list(listing, summing->key);
	else
		fprintf(listing->out, "\n" TK_AMOUNT_HEADINGS "%s\n", summing->heading);
	for (size_t i = 0; i < count; i++) {
		const struct tk_sum_key *key = &sums.keys.at[sums.ranked.at[i]];
		const char *name = key->a ? tk_strings_get(&names, key->a) : "[none]";
		const char *group = tk_strings_get(&names, key->b);
		uint64_t value = sums.weights.at[sums.ranked.at[i]];

		if (!listing->as_json) {
			int taken = tk_listing_print_amount(listing, value);

			taken += print_group(listing, group, key->b ? WIDEST_GROUP / 2 : 0);
			tk_listing_print_name(listing, taken, name);
			fputc('\n', listing->out);
			continue;
		}
		tk_listing_begin_row(listing, i, name, value);
		if (key->b)
			tk_listing_add_text(listing, "group", group);
		if (summing->tells_origin)
			tk_listing_add_text(listing, "origin", tk_origin_name(key->c));
	}
	if (listing->as_json)
		tk_listing_end_list(listing, count);
	return true;
}

static const char *binary_of(const struct tk_lens *lens, uint32_t function)
{
	return tk_profile_function_path(lens->profile, function);
}

bool tk_list_binaries(const struct tk_listing *listing, struct tk_error *err)
{
	return list_sums(listing, &(struct summing){ "binaries", "Binary or script", binary_of }, err);
}

static const char *package_of(const struct tk_lens *lens, uint32_t function)
{
	const char *package = tk_profile_package(lens->profile, function);

	switch (tk_profile_origin(lens->profile, function)) {
	case TK_ORIGIN_APP:
		return "[my code]";
	case TK_ORIGIN_STANDARD_LIBRARY:
		return "[standard library]";
	case TK_ORIGIN_KERNEL:
		return "[kernel]";
	default:
		return *package ? package : tk_basename(binary_of(lens, function));
	}
}

bool tk_list_packages(const struct tk_listing *listing, struct tk_error *err)
{
	return list_sums(listing, &(struct summing){ "packages", "Package", package_of, true }, err);
}
