/* A profile as a flame graph. The whole tree goes in as data, so that the script can zoom into and
 * search the frames that are too narrow to draw. */
#include "base/map.h"
#include "base/text.h"
#include "draw/palette.h"
#include "draw/picture.h"
#include "format/format.h"
#include "profile/states.h"

/* In pixels. The script gets them with the data. */
#define WIDTH 1200
#define MARGIN 10
#define ROW 17
#define HEADER 78
#define FOOTER 30
#define CHAR_WIDTH 7.25
#define NARROWEST 0.5
/* In the picture that is seen where scripts do not run. */
#define NARROWEST_STILL 1.0
#define MOST_STILL_BOXES 20000
/* Beyond this a browser labours, so the rarest are left out. */
#define MOST_CALLS 300000

/* How the boxes with one caption look. */
struct look {
	unsigned hue;
	unsigned colour;
	bool has_changed;
};

/* One of the tree's, with the figures of its node. */
struct call {
	uint64_t total;
	uint64_t total_before;
	uint32_t caption;
	uint32_t depth;
	bool inlined; /* in every sample */
};

struct graph {
	struct tk_tree tree;
	TK_VEC(struct call) calls;  /* those that are kept, in preorder */
	const struct tk_diff *diff; /* or NULL */
	struct look *looks;         /* by caption */
};

static const char style[] =
	"text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c1917}"
	"#title{font:bold 16px system-ui,sans-serif}"
	"#subtitle,#legend text{font-family:system-ui,sans-serif;fill:#57534e}"
	".band{fill:#fffdf8}"
	".inlined rect{fill-opacity:" TK_INLINED_OPACITY "}"
	".match rect{fill:" TK_MATCH_COLOUR ";fill-opacity:1}";

static void graph_clear(struct graph *graph)
{
	tk_tree_clear(&graph->tree);
	tk_vec_clear(&graph->calls);
	free(graph->looks);
}

/* The least total that leaves at most so many of the calls that have at least least_kept. */
static uint64_t threshold(const struct tk_tree *tree, uint64_t least_kept, size_t most_calls)
{
	for (uint64_t least = 1;; least += least / 4 + 1) {
		size_t count = 0;

		for (size_t i = 0; i < tree->nodes.len; i++) {
			const struct tk_node *node = &tree->nodes.at[i];

			if (node->total >= TK_MAX(least, least_kept))
				count += node->last - node->first + 1;
		}
		if (count <= most_calls || least > UINT64_MAX / 2)
			return least;
	}
}

static bool keep_calls(struct graph *graph, uint64_t least_total)
{
	const struct tk_tree *tree = &graph->tree;

	for (size_t i = 0; i < tree->nodes.len; i++) {
		const struct tk_node *node = &tree->nodes.at[i];

		for (uint32_t id = node->first; id <= node->last && (!i || node->total >= least_total);
		     id++) {
			if (!tk_vec_push(&graph->calls,
			                 (struct call){ node->total, node->total_before,
			                                tree->call_captions[id], tk_call_depth(node, id),
			                                !tk_bits_have(&tree->not_inlined, id) }))
				return false;
		}
	}
	return true;
}

static unsigned hue_of(const struct tk_lens *lens, const struct tk_caption *caption)
{
	switch (caption->kind) {
	case TK_KIND_THREAD:
		return TK_HUE_THREAD;
	case TK_KIND_RUNNABLE:
		return TK_HUE_RUNNABLE;
	case TK_KIND_BLOCKED:
		return TK_HUE_BLOCKED;
	default:
		return tk_lens_category(lens, caption->function);
	}
}

static bool choose_looks(struct graph *graph, const struct tk_profile *profile,
                         const struct tk_view *view)
{
	struct tk_lens lens = tk_lens_of(profile, view);
	tk_auto(tk_map_clear) struct tk_map changed = { 0 };

	graph->looks = calloc(graph->tree.captions.len, sizeof(*graph->looks));
	for (size_t id = 0; graph->looks && id < graph->tree.captions.len; id++) {
		const struct tk_caption *caption = &graph->tree.captions.at[id];
		unsigned hue = hue_of(&lens, caption);
		unsigned shade = tk_shade_of(tk_profile_function_name(profile, caption->function));

		graph->looks[id] = (struct look){ hue, tk_colour_of(hue, shade) };
	}
	for (size_t i = 0; graph->looks && graph->diff && i < graph->diff->changes.len; i++) {
		const struct tk_change *change = &graph->diff->changes.at[i];
		const char *name = change->function->short_name;

		if (!change->total.is_noise &&
		    !tk_map_put(&changed, tk_strings_intern(&graph->tree.names, name, strlen(name)), 1))
			return false;
	}
	for (size_t id = 0; graph->looks && id < graph->tree.captions.len; id++)
		graph->looks[id].has_changed = tk_map_get(&changed, graph->tree.captions.at[id].short_name);
	return graph->looks;
}

/* Of several runs, only whole functions are tested against their spread. */
static struct tk_shift shift_of(const struct graph *graph, const struct call *call)
{
	struct tk_shift shift = tk_diff_shift(graph->diff, call->total_before, call->total);

	shift.is_noise |= tk_diff_has_runs(graph->diff) && !graph->looks[call->caption].has_changed;
	return shift;
}

static void add_amount(struct tk_buffer *text, const struct graph *graph, uint64_t value)
{
	const char *unit = graph->tree.unit;

	if (strcmp(unit, TK_UNIT_BYTES) == 0 || strcmp(unit, TK_UNIT_TIME) == 0)
		tk_buffer_add_string(text, (*unit == 'b' ? tk_bytes_text : tk_time_text)(value).text);
	else
		tk_buffer_printf(text, "%s %s", tk_grouped(value).text,
		                 value == 1 && strcmp(unit, "samples") == 0 ? "sample" : unit);
}

static void add_change(struct tk_buffer *text, const struct graph *graph, const struct call *call)
{
	struct tk_shift shift = shift_of(graph, call);

	tk_buffer_printf(text, "%.2f%% → %.2f%%, %+.2f%s", shift.before, shift.after,
	                 shift.after - shift.before, shift.is_noise ? ", within noise" : "");
}

static unsigned colour_of_call(const struct graph *graph, const struct call *call)
{
	if (!graph->diff)
		return graph->looks[call->caption].colour;
	struct tk_shift shift = shift_of(graph, call);
	return tk_colour_of_shift(&shift);
}

static double pixels(const struct graph *graph, uint64_t value)
{
	return tk_percent(value, graph->calls.at[0].total) / 100 * (WIDTH - 2 * MARGIN);
}

static uint64_t picture_height(const struct graph *graph)
{
	uint64_t rows = 1;

	for (size_t i = 0; i < graph->calls.len; i++) {
		if (pixels(graph, graph->calls.at[i].total) >= NARROWEST)
			rows = TK_MAX(rows, graph->calls.at[i].depth + UINT64_C(1));
	}
	return HEADER + rows * ROW + FOOTER;
}

static void write_frame(FILE *out, const struct tk_layout *layout, const struct graph *graph,
                        const struct call *call, uint64_t start)
{
	const struct tk_tree *tree = &graph->tree;
	tk_auto(tk_buffer_clear) struct tk_buffer tooltip = { 0 };
	char fill[16];
	struct tk_box box = {
		.x = MARGIN + pixels(graph, start),
		.y = layout->height - FOOTER - (call->depth + 1.0) * ROW,
		.width = pixels(graph, call->total),
		.height = ROW - 1,
		.name = tk_tree_short_name(tree, call->caption),
		.fill = fill,
		.is_inlined = call->inlined,
	};

	tk_buffer_printf(&tooltip, "%s (", tk_tree_name(tree, call->caption));
	add_amount(&tooltip, graph, call->total);
	tk_buffer_add_string(&tooltip, ", ");
	if (graph->diff)
		add_change(&tooltip, graph, call);
	else
		tk_buffer_printf(&tooltip, "%.2f%%", tk_percent(call->total, graph->calls.at[0].total));
	tk_buffer_add_string(&tooltip, ")");
	box.tooltip = tk_buffer_string(&tooltip);
	snprintf(fill, sizeof(fill), "#%06x", colour_of_call(graph, call));
	tk_picture_write_box(out, layout, &box);
}

static bool write_frames(FILE *out, const struct tk_layout *layout, const struct graph *graph,
                         uint64_t least_kept)
{
	const struct tk_tree *tree = &graph->tree;
	tk_auto_free uint64_t *next_start = calloc((size_t)tree->max_depth + 2, sizeof(uint64_t));

	if (!next_start)
		return false;
	uint64_t least_total = threshold(tree, least_kept, MOST_STILL_BOXES);
	fputs("<g id=\"frames\">\n", out);
	for (size_t i = 0; i < graph->calls.len; i++) {
		const struct call *call = &graph->calls.at[i];
		uint64_t start = next_start[call->depth];

		next_start[call->depth + 1] = start;
		next_start[call->depth] += call->total;
		if (pixels(graph, call->total) >= NARROWEST_STILL && call->total >= least_total)
			write_frame(out, layout, graph, call, start);
	}
	fputs("</g>\n", out);
	return true;
}

static size_t write_legend_entry(FILE *out, size_t x, unsigned hue, bool inlined)
{
	const char *text = inlined ? "Inlined" : tk_hue_label(hue);

	fprintf(out,
	        "<g%s><rect x=\"%zu\" y=\"55\" width=\"11\" height=\"11\" fill=\"#%06x\"/>"
	        "<text x=\"%zu\" y=\"65\">%s</text></g>",
	        inlined ? " class=\"inlined\"" : "", x, tk_colour_of(hue, TK_USUAL_SHADE), x + 15,
	        text);
	return x + 28 + strlen(text) * 7;
}

static void write_legend(FILE *out, const struct graph *graph)
{
	bool present[TK_HUE_COUNT] = { 0 };
	unsigned inlined_hue = TK_HUE_COUNT;
	size_t x = MARGIN;

	for (size_t i = 0; i < graph->calls.len; i++) {
		const struct call *call = &graph->calls.at[i];
		unsigned hue = graph->looks[call->caption].hue;

		present[hue] = true;
		if (call->inlined)
			inlined_hue = TK_MIN(inlined_hue, hue);
	}
	fputs("<g id=\"legend\">", out);
	for (unsigned hue = 0; hue < TK_HUE_COUNT; hue++) {
		if (present[hue])
			x = write_legend_entry(out, x, hue, false);
		if (hue == inlined_hue)
			x = write_legend_entry(out, x, hue, true);
	}
	fputs("</g>", out);
}

static void write_header(FILE *out, const struct graph *graph, const struct tk_profile *profile,
                         const struct tk_write_options *options, uint64_t least_total)
{
	const struct tk_tree *tree = &graph->tree;
	const char *title = tk_format_title(profile, options);
	uint64_t total = graph->calls.at[0].total;
	struct tk_lens lens = tk_lens_of(profile, &options->view);
	tk_auto(tk_buffer_clear) struct tk_buffer amount = { 0 };
	const char *metric = tk_metric_what(profile, tk_lens_metric(&lens));

	fprintf(out, "<g id=\"header\"><rect class=\"band\" width=\"100%%\" height=\"%d\"/>",
	        HEADER - 4);
	fprintf(out, "<text id=\"title\" x=\"%d\" y=\"24\">", MARGIN);
	tk_text_write_prefix(out, title, 110, TK_ESCAPE_XML);
	fprintf(out, "%s</text><text id=\"subtitle\" x=\"%d\" y=\"44\">",
	        tk_text_length(title) > 110 ? "…" : "", MARGIN);
	add_amount(&amount, graph, total);
	tk_text_write(out, total ? tk_buffer_string(&amount) : "No samples", TK_ESCAPE_XML);
	if (*metric && strcmp(metric, tree->unit) != 0) {
		fputs(" of ", out);
		tk_text_write(out, metric, TK_ESCAPE_XML);
	}
	if (options->diff)
		fputs(" after. Orange grew, blue shrank, and grey is within sampling noise.</text>", out);
	else if (least_total > 1)
		fprintf(out, ". Boxes under %s are left out.</text>", tk_grouped(least_total).text);
	else
		fputs(". Width is share; each box was called by the one below it.</text>", out);
	if (!options->diff)
		write_legend(out, graph);
	fputs("</g>\n", out);
}

/* Its short name, its colour, a remark, and its full name if that differs. */
static void write_caption(FILE *out, const struct tk_tree *tree, uint32_t id, unsigned colour,
                          struct tk_buffer *remark)
{
	fputc('[', out);
	tk_text_write_json(out, tk_tree_short_name(tree, id));
	fprintf(out, ",\"#%06x\",", colour);
	tk_text_write_json(out, tk_buffer_string(remark));
	if (tree->captions.at[id].name != tree->captions.at[id].short_name) {
		fputc(',', out);
		tk_text_write_json(out, tk_tree_name(tree, id));
	}
	fputc(']', out);
	remark->len = 0;
}

static void write_data(FILE *out, const struct graph *graph, const struct tk_profile *profile)
{
	const struct tk_tree *tree = &graph->tree;
	const struct tk_diff *diff = graph->diff;
	tk_auto(tk_buffer_clear) struct tk_buffer remark = { 0 };

	/* In a comparison each call has a caption of its own. */
	for (uint32_t id = 0; diff && id < graph->calls.len; id++) {
		fputs(id ? "," : "", out);
		add_change(&remark, graph, &graph->calls.at[id]);
		write_caption(out, tree, graph->calls.at[id].caption,
		              colour_of_call(graph, &graph->calls.at[id]), &remark);
	}
	for (uint32_t id = 0; !diff && id < tree->captions.len; id++) {
		const struct look *look = &graph->looks[id];
		const char *package = tk_profile_package(profile, tree->captions.at[id].function);

		fputs(id ? "," : "", out);
		if (look->hue < TK_CATEGORY_MARKER)
			tk_buffer_printf(&remark, "%s%s%s", tk_hue_name(look->hue), *package ? " " : "",
			                 package);
		write_caption(out, tree, id, look->colour, &remark);
	}
	for (size_t i = 0; i < graph->calls.len; i++) {
		const struct call *call = &graph->calls.at[i];

		tk_picture_write_node(out, diff ? i : call->caption, call->inlined, call->depth,
		                      (double)call->total, NULL);
	}
}

static bool write_svg(const struct tk_profile *profile, const struct tk_write_options *options,
                      FILE *out, struct tk_error *err)
{
	tk_auto(graph_clear) struct graph graph = { .diff = options->diff };
	struct tk_tree *tree = &graph.tree;
	struct tk_view view = options->view;

	view.by_state = true;
	/* As in the viewer, or the kernel's `read` would get the colour of libc's. */
	view.parts_namesakes = true;
	view.by_container |= tk_profile_fact_number(profile, TK_FACT_ALL_PROCESSES) != 0;
	if (!tk_tree_build(tree, profile, &view, err))
		return false;
	uint64_t least_total = threshold(tree, 0, MOST_CALLS);
	if (!choose_looks(&graph, profile, &view) || !keep_calls(&graph, least_total))
		return tk_fail_memory(err);
	struct tk_layout layout = {
		WIDTH,           (double)picture_height(&graph),
		MARGIN,          ROW,
		HEADER,          FOOTER,
		CHAR_WIDTH,      NARROWEST,
		.ellipsis = "…", .unit = tree->unit,
	};
	tk_picture_begin(out, &layout, NULL, style);
	fputs("<rect class=\"band\" width=\"100%\" height=\"100%\"/>\n", out);
	if (!write_frames(out, &layout, &graph, least_total))
		return tk_fail_memory(err);
	write_header(out, &graph, profile, options, least_total);
	tk_picture_begin_captions(out, &layout);
	write_data(out, &graph, profile);
	tk_picture_end(out);
	return true;
}

const struct tk_format tk_format_svg = {
	.name = "svg",
	.extension = ".svg",
	.shows_comparison = true,
	.opens_in_browser = true,
	.write = write_svg,
};
