/* The listing of a function's source, with what each line costs. */
#include "base/numbering.h"
#include "base/slice.h"
#include "profile/describe.h"
#include "profile/ranking.h"
#include "report/lists.h"
#include "report/subjects.h"

#define CONTEXT_LINES 2

struct line {
	uint64_t key; /* its file and its number */
	uint64_t self;
	uint64_t total;
};

typedef TK_VEC(struct line) lines;

/* Each language has its own way to name code that is written inside a function. */
static bool is_written_in(const char *inner, const char *outer)
{
	static const char *const infixes[] = { ".<locals>.", ".func", "::{{closure}}", "::{closure#" };
	static const char *const blocks[] = { "block in *", "block (* levels) in *", "rescue in *",
		                                  "ensure in *", NULL };
	const char *method = strrchr(outer, '.') ?: outer;
	struct tk_slice rest = tk_slice_of(inner);

	if (tk_slice_drop_suffix(&rest, outer) && tk_slice_ends(rest, " in "))
		return tk_matches_any(inner, blocks);
	for (size_t i = 0; tk_starts_with(inner, outer) && i < TK_COUNT(infixes); i++) {
		if (tk_starts_with(inner + strlen(outer), infixes[i]))
			return true;
	}
	/* Java's are CLASS.lambda$METHOD$N. */
	rest = tk_slice_of(inner + strnlen(inner, (size_t)(method - outer)));
	return *method == '.' && strncmp(inner, outer, (size_t)(method - outer)) == 0 &&
	       tk_slice_drop_prefix(&rest, ".lambda$") && tk_slice_drop_prefix(&rest, method + 1) &&
	       tk_slice_starts(rest, "$");
}

static bool is_part_of(const struct tk_profile *profile, uint32_t inner, uint32_t outer)
{
	return tk_same_function(profile, inner) == outer ||
	       (strcmp(tk_function_file(profile, inner), tk_function_file(profile, outer)) == 0 &&
	        is_written_in(tk_profile_function_name(profile, inner),
	                      tk_profile_function_name(profile, outer)));
}

static bool count_lines(const struct tk_profile *profile, const struct tk_tree *tree,
                        uint32_t function, lines *found)
{
	tk_auto(tk_numbering_clear) struct tk_numbering numbers = { 0 };
	tk_auto_free uint32_t *keys = calloc(tree->captions.len, sizeof(*keys));

	tk_number(&numbers, 0);
	for (size_t id = 0; keys && id < tree->captions.len; id++) {
		const struct tk_frame *frame = &profile->frames.at[tree->captions.at[id].frame];

		if (frame->line && is_part_of(profile, frame->function, function))
			keys[id] = tk_number_by(&numbers, tk_map_pair(frame->file, frame->line),
			                        tree->captions.at[id].frame);
	}
	tk_auto_free struct tk_cost *costs =
		keys && !numbers.failed ? tk_tree_costs(tree, keys, numbers.ids.len) : NULL;
	for (size_t key = 1; costs && key < numbers.ids.len; key++) {
		const struct tk_frame *frame = &profile->frames.at[numbers.ids.at[key]];

		if (!tk_vec_push(found, (struct line){ tk_map_pair(frame->file, frame->line),
		                                       costs[key].self, costs[key].total }))
			return false;
	}
	return costs && tk_vec_sort_by_key(found);
}

static const char *text_at(const struct tk_source_text *source, uint64_t number)
{
	return number <= source->lines.len ? source->lines.at[number - 1] : "";
}

static void print_line(const struct tk_listing *listing, const struct tk_source_text *source,
                       uint64_t number, const struct line *cost)
{
	FILE *out = listing->out;

	if (cost)
		fprintf(out, " %5.1f%%  %5.1f%%", tk_percent(cost->self, listing->whole),
		        tk_percent(cost->total, listing->whole));
	fprintf(out, "%*llu  ", cost ? 7 : 22, (unsigned long long)number);
	tk_text_write(out, text_at(source, number), TK_ESCAPE_PLAIN);
	fputc('\n', out);
}

/* The source has no lines if it was not found. */
static void print_file(const struct tk_listing *listing, const char *path,
                       const struct tk_source_text *source, const struct line *costs, size_t count)
{
	bool is_read = source->lines.len;
	FILE *out = listing->out;
	uint64_t next = 1;

	fputs("   Self   Total   Line  ", out);
	tk_text_write(out, path, TK_ESCAPE_PLAIN);
	fputs(!is_read              ? " (not found: use --source-dir)\n"
	      : source->has_changed ? " (changed since the recording)\n"
	                            : "\n",
	      out);
	for (size_t i = 0; i < count; i++) {
		uint64_t number = (uint32_t)costs[i].key;
		uint64_t end = TK_MIN(number + CONTEXT_LINES, source->lines.len) + 1;

		if (i + 1 < count)
			end = TK_MIN(end, (uint32_t)costs[i + 1].key);
		if (is_read && i && next + CONTEXT_LINES < number)
			fprintf(out, "%22s\n", "...");
		for (next = TK_MAX(next, number - TK_MIN(number, CONTEXT_LINES)); is_read && next < number;
		     next++)
			print_line(listing, source, next, NULL);
		print_line(listing, source, number, &costs[i]);
		for (next = number + 1; next < end; next++)
			print_line(listing, source, next, NULL);
	}
}

/* `rows` counts those of the JSON. */
static void print_function(const struct tk_listing *listing, uint32_t function, const lines *costs,
                           size_t *rows)
{
	const struct tk_profile *profile = listing->profile;

	for (size_t first = 0, end = 0; first < costs->len; first = end) {
		tk_auto(tk_source_clear) struct tk_source_text source = { 0 };
		const char *path = tk_profile_text(profile, (uint32_t)(costs->at[first].key >> 32));

		while (end < costs->len && costs->at[end].key >> 32 == costs->at[first].key >> 32)
			end++;
		if (tk_source_read(&source, &listing->sources, profile, path))
			tk_source_split(&source);
		if (!listing->as_json)
			print_file(listing, path, &source, costs->at + first, end - first);
		for (const struct line *line = costs->at + first;
		     listing->as_json && line < costs->at + end; line++) {
			tk_listing_begin_row(listing, (*rows)++, tk_function_full_name(profile, function),
			                     line->total);
			tk_listing_add_amount(listing, "self", line->self);
			tk_listing_add_text(listing, "file", path);
			fprintf(listing->out, ", \"line\": %u, \"has_changed\": %s", (uint32_t)line->key,
			        source.has_changed ? "true" : "false");
			tk_listing_add_text(listing, "text", text_at(&source, (uint32_t)line->key));
		}
	}
}

/* It is then shown with that one. */
static bool is_in_other_subject(const struct tk_profile *profile,
                                const struct tk_subjects *subjects, size_t index)
{
	for (size_t i = 0; i < subjects->list.len; i++) {
		if (i != index &&
		    is_part_of(profile, subjects->list.at[index].function, subjects->list.at[i].function))
			return true;
	}
	return false;
}

bool tk_list_source(const struct tk_listing *listing, struct tk_error *err)
{
	tk_auto(tk_subjects_clear) struct tk_subjects subjects = { 0 };
	struct tk_view view = tk_listing_view(listing);
	size_t rows = 0;

	view.lines = true;
	if (!tk_subjects_find(&subjects, listing, &view, err))
		return false;
	if (listing->as_json)
		tk_listing_begin_list(listing, "source");
	for (size_t i = 0; i < subjects.list.len; i++) {
		tk_auto(tk_vec_clear) lines costs = { 0 };

		if (is_in_other_subject(listing->profile, &subjects, i))
			continue;
		if (!count_lines(listing->profile, &subjects.tree, subjects.list.at[i].function, &costs))
			return tk_fail_memory(err);
		if (!listing->as_json) {
			fputs(rows++ ? "\n" : "", listing->out);
			tk_subjects_print_heading(&subjects, listing, i);
		}
		if (!costs.len && !listing->as_json)
			fputs("  It has no lines. Native code gets them from debug information: build it with "
			      "-g.\n",
			      listing->out);
		print_function(listing, subjects.list.at[i].function, &costs, &rows);
	}
	if (listing->as_json)
		tk_listing_end_list(listing, rows);
	return true;
}
