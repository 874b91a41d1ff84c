#include "report/listings.h"

#include "base/text.h"
#include "profile/flat.h"

#define MOST_FUNCTIONS 10
#define MOST_NEIGHBOURS 15
#define MOST_INDENT 60
#define CONTEXT_LINES 2

struct tally {
	uint64_t key; /* the value, inverted, so that the largest come first */
	uint32_t id;
};

typedef TK_VEC(struct tally) tallies;

static bool rank(const struct tk_map *values, tallies *ranked)
{
	for (size_t i = 0; i < values->cap; i++) {
		if (values->slots[i].value &&
		    !tk_vec_push(ranked,
		                 (struct tally){ ~values->slots[i].value, (uint32_t)values->slots[i].key }))
			return false;
	}
	return tk_vec_sort_by_key(ranked);
}

static void print_name(FILE *out, int indent, const char *name)
{
	fprintf(out, "  %*s", indent, "");
	tk_text_write(out, name, TK_ESCAPE_PLAIN);
	fputc('\n', out);
}

/* The widest child is to be printed first, and so goes on last. */
static bool push_children(const struct tk_tree *tree, const uint32_t *ends, uint32_t parent,
                          tallies *pending)
{
	tk_auto(tk_vec_clear) tallies children = { 0 };
	bool ok = true;

	for (uint32_t child = parent + 1; ok && child < ends[parent]; child = ends[child])
		ok = tk_vec_push(&children, (struct tally){ ~tree->nodes.at[child].total, child });
	for (ok = ok && tk_vec_sort_by_key(&children); ok && children.len;)
		ok = tk_vec_push(pending, children.at[--children.len]);
	return ok;
}

bool tk_list_tree(const struct tk_profile *profile, const struct tk_view *view,
                  double least_percent, FILE *out, struct tk_error *err)
{
	tk_auto(tk_tree_clear) struct tk_tree tree = { 0 };
	tk_auto(tk_vec_clear) tallies pending = { 0 };

	if (!tk_tree_build(&tree, profile, view, err))
		return false;
	uint64_t whole = tree.nodes.at[0].total;
	tk_tree_prune(&tree, (uint64_t)((double)whole * least_percent / 100 + 0.999));
	const struct tk_node *nodes = tree.nodes.at;
	tk_auto_free uint32_t *ends = calloc(tree.nodes.len, sizeof(*ends));
	for (uint32_t id = (uint32_t)tree.nodes.len; ends && id--;) {
		for (ends[id] = id + 1;
		     ends[id] < tree.nodes.len && nodes[ends[id]].depth > nodes[id].depth;)
			ends[id] = ends[ends[id]];
	}
	fputs("  Total    Self  Function\n", out);
	for (uint32_t id = 0; ends && push_children(&tree, ends, id, &pending);) {
		if (!pending.len)
			return true;
		id = pending.at[--pending.len].id;
		fprintf(out, " %5.1f%%  %5.1f%%", tk_percent(nodes[id].total, whole),
		        tk_percent(nodes[id].self, whole));
		if (nodes[id].depth > MOST_INDENT)
			fprintf(out, "  %*u", MOST_INDENT - 2, nodes[id].depth);
		print_name(out, nodes[id].depth > MOST_INDENT ? 0 : (int)nodes[id].depth - 1,
		           tk_tree_name(&tree, nodes[id].caption));
	}
	return tk_fail_memory(err);
}

/* The samples by their stacks, and the functions that are asked about. */
struct study {
	const struct tk_profile *profile;
	struct tk_flat flat;
	uint64_t *values; /* by step */
	uint64_t whole;
	tallies names; /* the profile's strings, by their totals */
};

static void study_clear(struct study *study)
{
	tk_flat_clear(&study->flat);
	free(study->values);
	tk_vec_clear(&study->names);
}

static uint32_t name_at(const struct study *study, uint32_t step)
{
	return study->profile->functions.at[tk_flat_frame(&study->flat, step)->function].name;
}

static bool begin_study(struct study *study, const struct tk_view *view,
                        const struct tk_pattern *functions, struct tk_error *err)
{
	tk_auto(tk_ranking_clear) struct tk_ranking ranking = { 0 };
	tk_auto(tk_map_clear) struct tk_map exact = { 0 };
	tk_auto(tk_map_clear) struct tk_map loose = { 0 };
	struct tk_view plain = { .measure = view->measure,
		                     .frames = view->frames,
		                     .categories = view->categories };

	if (!tk_flat_build(&study->flat, study->profile, view, err) ||
	    !tk_ranking_build(&ranking, study->profile, &plain, err))
		return false;
	bool ok = (study->values = calloc(study->flat.steps.len, sizeof(uint64_t)));
	for (size_t i = 0; ok && i < study->flat.samples.len; i++)
		study->values[study->flat.samples.at[i].step] += study->flat.samples.at[i].value;
	study->whole = ranking.whole;
	for (size_t i = 0; ok && i < ranking.functions.len; i++) {
		const struct tk_ranked *function = &ranking.functions.at[i];

		if (function->function && tk_pattern_matches(functions, function->name))
			ok = tk_map_add(strcmp(function->name, functions->text) ? &loose : &exact,
			                study->profile->functions.at[function->function].name, function->total);
	}
	if (!ok || !rank(exact.len ? &exact : &loose, &study->names))
		return tk_fail_memory(err);
	study->names.len = TK_MIN(study->names.len, MOST_FUNCTIONS);
	return study->names.len ||
	       tk_fail(err, 0, "no sampled function matches '%s'\n'takibi report -n 0' lists them all.",
	               functions->text);
}

static void print_heading(const struct study *study, size_t index, FILE *out)
{
	fputs(index ? "\n" : "", out);
	tk_text_write(out, tk_profile_text(study->profile, study->names.at[index].id), TK_ESCAPE_PLAIN);
	fprintf(out, ": %.1f%% of all\n", tk_percent(~study->names.at[index].key, study->whole));
}

static bool print_neighbours(const struct study *study, const char *title,
                             const struct tk_map *values, uint64_t total, FILE *out)
{
	tk_auto(tk_vec_clear) tallies ranked = { 0 };

	if (!rank(values, &ranked))
		return false;
	fprintf(out, "  %s\n", title);
	for (size_t i = 0; i < TK_MIN(ranked.len, MOST_NEIGHBOURS); i++) {
		fprintf(out, "   %5.1f%%", tk_percent(~ranked.at[i].key, total));
		print_name(out, 0,
		           ranked.at[i].id ? tk_profile_text(study->profile, ranked.at[i].id)
		                           : "(nothing)");
	}
	return true;
}

/* In a recursion the outermost call has the caller, and the innermost the callee. */
static bool print_calls(const struct study *study, const struct tally *function, FILE *out)
{
	const struct tk_step *steps = study->flat.steps.at;
	tk_auto(tk_map_clear) struct tk_map callers = { 0 };
	tk_auto(tk_map_clear) struct tk_map callees = { 0 };
	bool ok = true;

	for (uint32_t leaf = 1; leaf < study->flat.steps.len; leaf++) {
		uint32_t outermost = 0;

		for (uint32_t step = study->values[leaf] ? leaf : 0, callee = 0; step;
		     callee = step, step = steps[step].caller) {
			if (name_at(study, step) != function->id)
				continue;
			ok &= outermost || tk_map_add(&callees, name_at(study, callee), study->values[leaf]);
			outermost = step;
		}
		ok &= !outermost ||
		      tk_map_add(&callers, name_at(study, steps[outermost].caller), study->values[leaf]);
	}
	return ok && print_neighbours(study, "called by", &callers, ~function->key, out) &&
	       print_neighbours(study, "calls", &callees, ~function->key, out);
}

bool tk_list_callers(const struct tk_profile *profile, const struct tk_view *view,
                     const struct tk_pattern *functions, FILE *out, struct tk_error *err)
{
	tk_auto(study_clear) struct study study = { profile };

	if (!begin_study(&study, view, functions, err))
		return false;
	for (size_t i = 0; i < study.names.len; i++) {
		print_heading(&study, i, out);
		if (!print_calls(&study, &study.names.at[i], out))
			return tk_fail_memory(err);
	}
	return true;
}

struct line {
	uint64_t key; /* its file and its number */
	uint64_t self;
	uint64_t total;
	uint32_t last_leaf;
};

typedef TK_VEC(struct line) lines;

static bool count_lines(const struct study *study, uint32_t name, lines *costs)
{
	tk_auto(tk_numbering_clear) struct tk_numbering numbers = { 0 };

	for (uint32_t leaf = 1; leaf < study->flat.steps.len; leaf++) {
		for (uint32_t step = study->values[leaf] ? leaf : 0; step;
		     step = study->flat.steps.at[step].caller) {
			const struct tk_frame *frame = tk_flat_frame(&study->flat, step);
			uint64_t key = tk_map_pair(frame->file, frame->line);

			if (name_at(study, step) != name || !frame->line)
				continue;
			uint32_t number = tk_number_by(&numbers, key, 0);
			if (numbers.failed ||
			    (number == costs->len && !tk_vec_push(costs, (struct line){ key })))
				return false;
			struct line *line = &costs->at[number];
			line->self += step == leaf ? study->values[leaf] : 0;
			line->total += line->last_leaf != leaf ? study->values[leaf] : 0;
			line->last_leaf = leaf;
		}
	}
	return tk_vec_sort_by_key(costs);
}

static void print_line(const struct study *study, const struct tk_source_text *source,
                       uint64_t number, const struct line *cost, FILE *out)
{
	if (cost)
		fprintf(out, " %5.1f%%  %5.1f%%", tk_percent(cost->self, study->whole),
		        tk_percent(cost->total, study->whole));
	fprintf(out, "%*llu", cost ? 7 : 22, (unsigned long long)number);
	print_name(out, 0, number <= source->lines.len ? source->lines.at[number - 1] : "");
}

/* Prints the run of lines that are in the first one's file, and returns how many that was. */
static size_t print_file(const struct study *study, const struct tk_source_finder *finder,
                         const struct line *costs, size_t count, FILE *out)
{
	tk_auto(tk_source_clear) struct tk_source_text source = { 0 };
	const char *path = tk_profile_text(study->profile, (uint32_t)(costs->key >> 32));
	bool is_read =
		tk_source_read(&source, finder, study->profile, path) && tk_source_split(&source);
	uint64_t next = 1;
	size_t i;

	fputs("   Self   Total   Line  ", out);
	tk_text_write(out, path, TK_ESCAPE_PLAIN);
	fputs(!is_read             ? " (not found: use --source-dir)\n"
	      : source.has_changed ? " (changed since the recording)\n"
	                           : "\n",
	      out);
	for (i = 0; i < count && costs[i].key >> 32 == costs->key >> 32; i++) {
		uint64_t number = (uint32_t)costs[i].key;
		uint64_t end = TK_MIN(number + CONTEXT_LINES, source.lines.len) + 1;

		if (i + 1 < count && costs[i + 1].key - costs[i].key <= CONTEXT_LINES)
			end = TK_MIN(end, (uint32_t)costs[i + 1].key);
		if (is_read && i && next + CONTEXT_LINES < number)
			fprintf(out, "%22s\n", "...");
		for (next = TK_MAX(next, number - TK_MIN(number, CONTEXT_LINES)); is_read && next < number;
		     next++)
			print_line(study, &source, next, NULL, out);
		print_line(study, &source, number, &costs[i], out);
		for (next = number + 1; next < end; next++)
			print_line(study, &source, next, NULL, out);
	}
	return i;
}

bool tk_list_source(const struct tk_profile *profile, const struct tk_write_options *options,
                    const struct tk_pattern *functions, FILE *out, struct tk_error *err)
{
	tk_auto(study_clear) struct study study = { profile };

	if (!begin_study(&study, &options->view, functions, err))
		return false;
	for (size_t i = 0; i < study.names.len; i++) {
		tk_auto(tk_vec_clear) lines costs = { 0 };

		print_heading(&study, i, out);
		if (!count_lines(&study, study.names.at[i].id, &costs))
			return tk_fail_memory(err);
		if (!costs.len)
			fputs("  It has no lines. Native code gets them from debug information: build it with "
			      "-g.\n",
			      out);
		for (size_t done = 0; done < costs.len;)
			done += print_file(&study, &options->sources, costs.at + done, costs.len - done, out);
	}
	return true;
}
