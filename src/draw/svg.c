/* A profile as a flame graph. The whole tree goes in as data, so that the script can zoom into and
 * search the frames that are too narrow to draw. */
#include <math.h>

#include "base/hash.h"
#include "base/text.h"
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
#define MOST_NODES 300000
#define NOISE_COLOUR 0xd8d3cb

struct shade {
	const char *legend;
	uint8_t from[3];
	uint8_t to[3];
};

/* A kind is a shade, and so are these. Managed code has its kind's if it is the app's own. */
enum {
	EXTENSION = TK_KIND_COUNT,
	GEM,
	STANDARD_LIBRARY,
	CORE,
	SHADE_COUNT
};

/* They differ in lightness or along the blue-orange axis, which colour blindness spares. */
static const struct shade shades[SHADE_COUNT] = {
	[TK_KIND_NATIVE] = { "native", { 244, 128, 66 }, { 252, 186, 72 } },
	[TK_KIND_KERNEL] = { "kernel", { 112, 166, 226 }, { 150, 198, 240 } },
	[TK_KIND_JIT] = { "generated", { 96, 190, 160 }, { 140, 212, 170 } },
	[TK_KIND_INCOMPLETE] = { "cut stack", { 214, 148, 204 }, { 214, 148, 204 } },
	[TK_KIND_NO_USER_STACK] = { "no user stack", { 176, 176, 186 }, { 176, 176, 186 } },
	[TK_KIND_THREAD] = { "thread", { 214, 210, 204 }, { 222, 218, 212 } },
	[TK_KIND_RUNNABLE] = { "waiting for a CPU", { 240, 228, 110 }, { 240, 228, 110 } },
	[TK_KIND_BLOCKED] = { "asleep", { 138, 150, 176 }, { 138, 150, 176 } },
	[TK_KIND_RUBY] = { "app", { 56, 178, 110 }, { 84, 196, 120 } },
	[TK_KIND_RUNTIME_STATE] = { "GC, GVL", { 178, 160, 232 }, { 178, 160, 232 } },
	[EXTENSION] = { "C extension", { 226, 104, 92 }, { 238, 128, 104 } },
	[GEM] = { "gem", { 126, 210, 200 }, { 156, 224, 212 } },
	[STANDARD_LIBRARY] = { "stdlib", { 178, 216, 130 }, { 194, 226, 146 } },
	[CORE] = { "core", { 208, 232, 200 }, { 222, 240, 212 } },
};

static const char style[] =
	"text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c1917}"
	"#title{font:bold 16px system-ui,sans-serif}"
	"#subtitle,#legend text{font-family:system-ui,sans-serif;fill:#57534e}"
	".band{fill:#fffdf8}"
	".inlined rect{fill-opacity:.5}"
	".match rect{fill:#e879f9;fill-opacity:1}"
	"#search{width:200px}";

static uint32_t shade_of(const struct tk_caption *caption)
{
	if (caption->origin == TK_ORIGIN_EXTENSION)
		return EXTENSION;
	if (!tk_kind_is_managed(caption->kind) || caption->origin == TK_ORIGIN_APP)
		return caption->kind == TK_KIND_JAVA ? TK_KIND_RUBY : caption->kind;
	if (caption->origin == TK_ORIGIN_GEM)
		return GEM;
	return caption->origin == TK_ORIGIN_STANDARD_LIBRARY ? STANDARD_LIBRARY : CORE;
}

/* The same name always gets the same colour, so that two graphs can be compared by eye. */
static unsigned colour_of(uint32_t id, const char *name)
{
	const struct shade *shade = &shades[id];
	int blend = (int)(tk_hash_bytes(name, strlen(name)) & 0xff);
	unsigned colour = 0;

	for (int i = 0; i < 3; i++) {
		int channel = shade->from[i] + (shade->to[i] - shade->from[i]) * blend / 255;

		colour = colour << 8 | (unsigned)channel;
	}
	return colour;
}

static unsigned colour_of_node(const struct tk_tree *tree, const struct tk_node *node,
                               const struct tk_diff *diff)
{
	if (!diff)
		return colour_of(shade_of(&tree->captions.at[node->caption]),
		                 tk_tree_name(tree, node->caption));
	struct tk_shift shift = tk_diff_shift(diff, node->total_before, node->total);
	if (shift.is_noise)
		return NOISE_COLOUR;
	double strength = sqrt(fabs(shift.after - shift.before) / TK_MAX(shift.after, shift.before));
	unsigned middle = 195 - (unsigned)(70 * strength);
	unsigned least = 170 - (unsigned)(110 * strength);
	return middle << 8 | (shift.after > shift.before ? 0xfa0000 | least : least << 16 | 0xfa);
}

static double pixels(const struct tk_tree *tree, uint64_t value)
{
	return tk_percent(value, tree->nodes.at[0].total) / 100 * (WIDTH - 2 * MARGIN);
}

static uint64_t picture_height(const struct tk_tree *tree)
{
	uint64_t rows = 1;

	for (size_t i = 0; i < tree->nodes.len; i++) {
		if (pixels(tree, tree->nodes.at[i].total) >= NARROWEST)
			rows = TK_MAX(rows, tree->nodes.at[i].depth + UINT64_C(1));
	}
	return HEADER + rows * ROW + FOOTER;
}

static void write_frame(FILE *out, const struct tk_layout *layout, const struct tk_tree *tree,
                        const struct tk_node *node, uint64_t start, const struct tk_diff *diff)
{
	char figures[256];
	char fill[16];
	struct tk_box box = {
		.x = MARGIN + pixels(tree, start),
		.y = layout->height - FOOTER - (node->depth + 1.0) * ROW,
		.width = pixels(tree, node->total),
		.height = ROW - 1,
		.name = tk_tree_name(tree, node->caption),
		.figures = figures,
		.fill = fill,
		.is_inlined = node->inlined,
	};

	snprintf(figures, sizeof(figures), " (%s %.200s, %.2f%%)", tk_grouped(node->total).text,
	         tree->unit, tk_percent(node->total, tree->nodes.at[0].total));
	snprintf(fill, sizeof(fill), "#%06x", colour_of_node(tree, node, diff));
	tk_picture_write_box(out, layout, &box);
}

static bool write_frames(FILE *out, const struct tk_layout *layout, const struct tk_tree *tree,
                         const struct tk_diff *diff)
{
	tk_auto_free uint64_t *next_start = calloc((size_t)tree->max_depth + 2, sizeof(uint64_t));

	if (!next_start)
		return false;
	uint64_t least_total = tk_tree_threshold(tree, MOST_STILL_BOXES);
	fputs("<g id=\"frames\">\n", out);
	for (size_t i = 0; i < tree->nodes.len; i++) {
		const struct tk_node *node = &tree->nodes.at[i];
		uint64_t start = next_start[node->depth];

		next_start[node->depth + 1] = start;
		next_start[node->depth] += node->total;
		if (pixels(tree, node->total) >= NARROWEST_STILL && node->total >= least_total)
			write_frame(out, layout, tree, node, start, diff);
	}
	fputs("</g>\n", out);
	return true;
}

static size_t write_legend_entry(FILE *out, size_t x, uint32_t shade, bool inlined)
{
	const char *text = inlined ? "inlined" : shades[shade].legend;

	fprintf(out,
	        "<g%s><rect x=\"%zu\" y=\"55\" width=\"11\" height=\"11\" fill=\"#%06x\"/>"
	        "<text x=\"%zu\" y=\"65\">%s</text></g>",
	        inlined ? " class=\"inlined\"" : "", x, colour_of(shade, text), x + 15, text);
	return x + 28 + strlen(text) * 7;
}

static void write_legend(FILE *out, const struct tk_tree *tree)
{
	static const uint8_t order[] = {
		TK_KIND_RUBY,       GEM,
		STANDARD_LIBRARY,   CORE,
		EXTENSION,          TK_KIND_NATIVE,
		TK_KIND_KERNEL,     TK_KIND_JIT,
		TK_KIND_INCOMPLETE, TK_KIND_NO_USER_STACK,
		TK_KIND_THREAD,     TK_KIND_RUNTIME_STATE,
		TK_KIND_RUNNABLE,   TK_KIND_BLOCKED,
	};
	bool present[SHADE_COUNT] = { 0 };
	bool inlined = false;
	size_t x = MARGIN;

	for (size_t i = 0; i < tree->nodes.len; i++) {
		present[shade_of(&tree->captions.at[tree->nodes.at[i].caption])] = true;
		inlined |= tree->nodes.at[i].inlined;
	}
	fputs("<g id=\"legend\">", out);
	for (size_t i = 0; i < TK_COUNT(order); i++) {
		if (present[order[i]])
			x = write_legend_entry(out, x, order[i], false);
		if (order[i] == TK_KIND_NATIVE && inlined)
			x = write_legend_entry(out, x, order[i], true);
	}
	fputs("</g>", out);
}

static void write_header(FILE *out, const struct tk_tree *tree, const struct tk_profile *profile,
                         const struct tk_write_options *options, uint64_t least_total)
{
	const char *title = tk_format_title(profile, options);
	uint64_t total = tree->nodes.at[0].total;
	const char *metric = tk_profile_what(profile);

	fprintf(out, "<g id=\"header\"><rect class=\"band\" width=\"100%%\" height=\"%d\"/>",
	        HEADER - 4);
	fprintf(out, "<text id=\"title\" x=\"%d\" y=\"24\">", MARGIN);
	tk_text_write_prefix(out, title, 110, TK_ESCAPE_XML);
	fprintf(out, "%s</text><text id=\"subtitle\" x=\"%d\" y=\"44\">%s ",
	        tk_text_length(title) > 110 ? "…" : "", MARGIN, total ? tk_grouped(total).text : "No");
	tk_text_write(out, tree->unit, TK_ESCAPE_XML);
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
		write_legend(out, tree);
	fputs("</g>\n", out);
}

/* Its name, its colour, and whose code it is. */
static void write_caption(FILE *out, const struct tk_tree *tree, const struct tk_profile *profile,
                          uint32_t id)
{
	const struct tk_caption *caption = &tree->captions.at[id];
	const char *package = tk_profile_package(profile, caption->function);
	const char *name = tk_tree_name(tree, id);

	fputc('[', out);
	tk_text_write_json(out, name);
	fprintf(out, ",\"#%06x\"", colour_of(shade_of(caption), name));
	if (caption->origin && caption->origin != TK_ORIGIN_KERNEL) {
		fprintf(out, ",\"%s%s", tk_origin_name(caption->origin), *package ? " " : "");
		tk_text_write(out, package, TK_ESCAPE_JSON);
		fputc('"', out);
	}
	fputc(']', out);
}

/* In a comparison each node has a caption of its own. */
static void write_change(FILE *out, const struct tk_tree *tree, const struct tk_node *node,
                         const struct tk_diff *diff)
{
	struct tk_shift shift = tk_diff_shift(diff, node->total_before, node->total);

	fputc('[', out);
	tk_text_write_json(out, tk_tree_name(tree, node->caption));
	fprintf(out, ",\"#%06x\",\"%+.2f from %.2f%%%s\"]", colour_of_node(tree, node, diff),
	        shift.after - shift.before, shift.before, shift.is_noise ? ", within noise" : "");
}

static void write_data(FILE *out, const struct tk_tree *tree, const struct tk_profile *profile,
                       const struct tk_diff *diff)
{
	for (uint32_t id = 0; id < (diff ? tree->nodes.len : tree->captions.len); id++) {
		fputs(id ? "," : "", out);
		if (diff)
			write_change(out, tree, &tree->nodes.at[id], diff);
		else
			write_caption(out, tree, profile, id);
	}
	for (size_t i = 0; i < tree->nodes.len; i++) {
		const struct tk_node *node = &tree->nodes.at[i];

		tk_picture_write_node(out, diff ? i : node->caption, node->inlined, node->depth,
		                      (double)node->total, NULL);
	}
}

static bool write_svg(const struct tk_profile *profile, const struct tk_write_options *options,
                      FILE *out, struct tk_error *err)
{
	tk_auto(tk_tree_clear) struct tk_tree tree = { 0 };
	struct tk_view view = options->view;

	view.by_state = true;
	view.by_container |= tk_profile_fact_number(profile, TK_FACT_ALL_PROCESSES) != 0;
	if (!tk_tree_build(&tree, profile, &view, err))
		return false;
	uint64_t least_total = tk_tree_threshold(&tree, MOST_NODES);
	tk_tree_prune(&tree, least_total);
	struct tk_layout layout = {
		WIDTH,           (double)picture_height(&tree),
		MARGIN,          ROW,
		HEADER,          FOOTER,
		CHAR_WIDTH,      NARROWEST,
		.ellipsis = "…", .unit = tree.unit,
	};
	tk_picture_begin(out, &layout, NULL, style);
	fputs("<rect class=\"band\" width=\"100%\" height=\"100%\"/>\n", out);
	if (!write_frames(out, &layout, &tree, options->diff))
		return tk_fail_memory(err);
	write_header(out, &tree, profile, options, least_total);
	tk_picture_begin_captions(out, &layout);
	write_data(out, &tree, profile, options->diff);
	tk_picture_end(out);
	return true;
}

const struct tk_format tk_format_svg = {
	.name = "svg",
	.extension = ".svg",
	.write = write_svg,
};
