#include "standins/flame.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "draw/picture.h"
#include "profile/flat.h"
#include "standins/flame_boxes.h"

#define MARGIN 10
#define LARGEST_GROUPED 1e19

/* What is the same for all boxes of one name. */
struct caption {
	uint32_t name; /* in `shown` */
	struct tk_short_text colour;
};

struct drawing {
	const struct tk_flame_options *options;
	const struct tk_fold_tree *tree;
	bool compares;
	double whole;
	struct tk_layout layout;
	struct tk_flame_boxes boxes;
	struct tk_numbering numbering; /* of captions, by name */
	TK_VEC(struct caption) captions;
	struct tk_blobs shown;
	unsigned short random_state[3];
	struct tk_buffer figures;
	struct tk_blobs figure_texts;
	struct tk_map known_figures; /* of those, by the bits of a total */
	struct tk_buffer text;
	struct tk_buffer tooltip;
};

static void drawing_clear(struct drawing *d)
{
	tk_vec_clear(&d->boxes.list);
	tk_numbering_clear(&d->numbering);
	tk_vec_clear(&d->captions);
	tk_blobs_clear(&d->shown);
	tk_buffer_clear(&d->figures);
	tk_blobs_clear(&d->figure_texts);
	tk_map_clear(&d->known_figures);
	tk_buffer_clear(&d->text);
	tk_buffer_clear(&d->tooltip);
}

/* flamegraph.pl escapes nothing in its options, so its users write &amp; and the like themselves.
 * This replaces the buffer's content with what they mean. */
static const char *unescaped(struct tk_buffer *out, struct tk_slice text)
{
	static const char *const entities[][2] = {
		{ "&amp;", "&" }, { "&lt;", "<" }, { "&gt;", ">" }, { "&quot;", "\"" }, { "&apos;", "'" },
	};

	for (out->len = 0; text.len;) {
		size_t i = 0;

		while (i < TK_COUNT(entities) && !tk_slice_drop_prefix(&text, entities[i][0]))
			i++;
		tk_buffer_add(out, i < TK_COUNT(entities) ? entities[i][1] : text.at, 1);
		if (i == TK_COUNT(entities))
			text = (struct tk_slice){ text.at + 1, text.len - 1 };
	}
	return tk_buffer_string(out);
}

static void write_heading(FILE *out, const char *id, double x, double y, const char *text)
{
	tk_auto(tk_buffer_clear) struct tk_buffer plain = { 0 };

	fprintf(out, "<text id=\"%s\" x=\"%.0f\" y=\"%g\">", id, floor(x), y);
	tk_text_write(out, unescaped(&plain, tk_slice_of(text)), TK_ESCAPE_XML);
	fputs("</text>\n", out);
}

static void write_top(FILE *out, const struct tk_layout *layout, const struct tk_flame_options *how,
                      const char *title)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	tk_buffer_printf(
		&text,
		"text{font-family:%s;font-size:%gpx;fill:#000}"
		"#title,#subtitle{text-anchor:middle}#title{font-size:%gpx}#subtitle{fill:#a0a0a0}"
		".match rect{fill:#e600e6}#search{width:110px}#reset:disabled{display:none}"
		"#controls>*{opacity:.4}#controls:hover>*,#controls:focus-within>*,#reset{opacity:1}",
		how->font, how->font_size, how->font_size + 5);
	tk_picture_begin(out, layout, *how->encoding ? how->encoding : NULL, tk_buffer_string(&text));
	/* A comment cannot hold two hyphens in a row. */
	text.len = 0;
	for (const char *at = how->notes; *at; at++)
		tk_buffer_printf(&text, at[0] == '-' && at[1] == '-' ? "%c " : "%c", *at);
	fputs("<!-- NOTES: ", out);
	tk_text_write(out, tk_buffer_string(&text), TK_ESCAPE_PLAIN);
	fprintf(out,
	        " -->\n<defs><linearGradient id=\"background\" x1=\"0\" x2=\"0\" y1=\"0\" y2=\"1\">"
	        "<stop stop-color=\"%s\" offset=\"5%%\"/><stop stop-color=\"%s\" offset=\"95%%\"/>"
	        "</linearGradient></defs>\n"
	        "<rect width=\"100%%\" height=\"100%%\" fill=\"url(#background)\"/>\n<g id=\"header\">",
	        how->background[0], how->background[1]);
	write_heading(out, "title", how->width / 2, how->font_size * 2, title);
	if (*how->subtitle)
		write_heading(out, "subtitle", how->width / 2, how->font_size * 4, how->subtitle);
	fputs("</g>\n", out);
}

void tk_flame_write_message(const char *message, const struct tk_flame_options *options, FILE *out)
{
	write_top(out, &(struct tk_layout){ options->width, options->font_size * 5 }, options, message);
	fputs("</svg>\n", out);
}

static bool is_waker(const struct drawing *d, const struct tk_flame_box *box)
{
	return box->is_waker && tk_palette_shows_wakers(d->options->palette);
}

/* As it is known to palettes and to the files of colours and attributes. Valid until the next call.
 */
static const char *full_name(struct drawing *d, const struct tk_flame_box *box)
{
	const char *name = tk_fold_name(d->tree, box->node);

	if (!is_waker(d, box) || strcmp(name, "--") == 0)
		return name;
	d->text.len = 0;
	tk_buffer_printf(&d->text, "%s_[w]", name);
	return tk_buffer_string(&d->text);
}

static struct tk_short_text colour_of(struct drawing *d, const char *name)
{
	const struct tk_flame_options *how = d->options;
	const char *kept = how->colours ? tk_lookup_get(how->colours, name) : NULL;
	struct tk_short_text colour;

	if (strcmp(name, "--") == 0 || strcmp(name, "-") == 0)
		kept = name[1] ? "rgb(160,160,160)" : "rgb(200,200,200)";
	if (kept) {
		snprintf(colour.text, sizeof(colour.text), "%s", kept);
		return colour;
	}
	colour = tk_palette_colour(how->palette, how->colouring, name, d->random_state);
	if (how->colours && !d->compares)
		tk_lookup_set(how->colours, tk_slice_of(name), tk_slice_of(colour.text));
	return colour;
}

/* Its index, which is valid unless the numbering has failed. */
static uint32_t caption_of(struct drawing *d, const struct tk_flame_box *box)
{
	uint32_t name = d->tree->nodes.at[box->node].name;
	uint32_t number = tk_number_by(&d->numbering, tk_map_pair(name, is_waker(d, box)), name);

	if (number < d->captions.len)
		return number;
	struct tk_slice shown = tk_slice_of(tk_fold_name(d->tree, box->node));
	if (shown.len >= 4 && tk_slice_starts((struct tk_slice){ tk_slice_end(shown) - 4, 4 }, "_[") &&
	    strchr("kwij01", shown.at[shown.len - 2]) && tk_slice_ends(shown, "]"))
		shown.len -= 4;
	struct caption caption = { tk_blobs_intern(&d->shown, shown.at, shown.len),
		                       colour_of(d, full_name(d, box)) };
	d->numbering.failed |= !caption.name || !tk_vec_push(&d->captions, caption);
	return number;
}

static void add_count(struct drawing *d, double count)
{
	count = rint(count * d->options->factor);
	if (count < LARGEST_GROUPED)
		tk_buffer_add_string(&d->figures, tk_grouped((uint64_t)count).text);
	else
		tk_buffer_printf(&d->figures, "%.0f", count);
}

static const char *spell_figures(struct drawing *d, const struct tk_flame_box *box, double change)
{
	struct tk_buffer *text = &d->figures;

	text->len = 0;
	tk_buffer_add_string(text, box->node ? " (" : "all (");
	add_count(d, box->node ? box->total : d->whole);
	tk_buffer_printf(text, box->node ? " %s, %.2f%%" : " %s, %.0f%%", d->layout.unit,
	                 box->node ? 100 * box->total / d->whole : 100);
	if (d->compares && box->node)
		tk_buffer_printf(text, change > 0 ? "; %+.2f%%" : "; %.2f%%",
		                 100 * change / d->whole + 0.0);
	/* The change above is that of its own samples, which says nothing about a caller. */
	if (d->compares && d->tree->nodes.at[box->node].first_child &&
	    box->total != box->total_before) {
		tk_buffer_add_string(text, d->options->negates ? "; total to " : "; total from ");
		add_count(d, box->total_before);
	}
	tk_buffer_add_string(text, ")");
	return tk_buffer_string(text);
}

/* Many boxes have the same total, and printf is slow. Valid until the next call. */
static const char *figures_of(struct drawing *d, const struct tk_flame_box *box, double change)
{
	uint64_t key;

	if (d->compares || !box->node)
		return spell_figures(d, box, change);
	memcpy(&key, &box->total, sizeof(key));
	uint32_t id = (uint32_t)tk_map_get(&d->known_figures, key);
	if (id)
		return tk_blob_at(&d->figure_texts, id)->bytes;
	const char *text = spell_figures(d, box, change);
	id = tk_blobs_intern(&d->figure_texts, text, strlen(text));
	d->figures.failed |= !id || !tk_map_put(&d->known_figures, key, id);
	return text;
}

static void add_attribute(struct drawing *d, FILE *out, const char *key, struct tk_slice value)
{
	fprintf(out, " %s=\"", key);
	tk_text_write(out, unescaped(&d->text, value), TK_ESCAPE_XML);
	fputc('"', out);
}

static struct tk_slice attribute(const char *list, const char *key)
{
	struct tk_slice found = { list, 0 };

	for (struct tk_slice rest = tk_slice_of(list); rest.len;) {
		struct tk_slice value = tk_slice_take(&rest, '\t');

		found = tk_slice_is(tk_slice_take(&value, '='), key) ? value : found;
	}
	return found;
}

/* The text for the box's element, for the caller to free. */
static char *apply_attributes(struct drawing *d, const char *list, struct tk_box *box)
{
	struct tk_slice target = attribute(list, "target");
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	FILE *memory = tk_buffer_open(&text);

	if (!memory)
		return NULL;
	if ((box->is_link = attribute(list, "href").len)) {
		add_attribute(d, memory, "xlink:href", attribute(list, "href"));
		add_attribute(d, memory, "target", target.len ? target : tk_slice_of("_top"));
		fprintf(memory, " %.*s", TK_SLICE_ARGS(attribute(list, "a_extra")));
	}
	if (attribute(list, "id").len)
		add_attribute(d, memory, "id", attribute(list, "id"));
	if (attribute(list, "class").len)
		add_attribute(d, memory, "class", attribute(list, "class"));
	fprintf(memory, " %.*s", TK_SLICE_ARGS(attribute(list, "g_extra")));
	if (attribute(list, "title").len)
		box->tooltip = unescaped(&d->tooltip, attribute(list, "title"));
	return tk_buffer_close(memory) ? strdup(tk_buffer_string(&text)) : NULL;
}

static void write_box(struct drawing *d, const struct tk_flame_box *place, FILE *out)
{
	const struct tk_flame_options *how = d->options;
	const struct tk_layout *layout = &d->layout;
	const struct tk_fold_counts *own = tk_fold_counts(d->tree, place->node);
	uint32_t number = caption_of(d, place);
	double scale = (layout->width - 2 * MARGIN) / d->whole;
	double change = (own->self - own->self_before) * (how->negates ? -1 : 1);

	if (d->numbering.failed)
		return;
	const char *name = tk_blob_at(&d->shown, d->captions.at[number].name)->bytes;
	struct tk_short_text colour = d->captions.at[number].colour;
	if (d->compares && strcmp(name, "-") != 0 && strcmp(name, "--") != 0)
		colour = tk_palette_change(change, d->boxes.largest_change);
	else if (how->colouring == TK_COLOURING_RANDOM)
		colour = colour_of(d, full_name(d, place));
	struct tk_box box = {
		.x = MARGIN + place->start * scale,
		.y = how->is_inverted
		         ? layout->header + place->depth * how->row
		         : layout->height - layout->footer - (place->depth + 1.0) * how->row + 1,
		.height = how->row - 1,
		.name = name,
		.figures = figures_of(d, place, change),
		.fill = colour.text,
	};
	box.width = MARGIN + (place->start + (place->node ? place->total : d->whole)) * scale - box.x;
	const char *list = tk_lookup_get(how->attributes, full_name(d, place));
	tk_auto_free char *attributes = list ? apply_attributes(d, list, &box) : NULL;
	box.attributes = attributes;
	tk_picture_write_box(out, layout, &box);
}

static void write_data(struct drawing *d, FILE *out)
{
	tk_picture_begin_captions(out, &d->layout);
	for (size_t i = 0; i < d->captions.len; i++) {
		fputs_unlocked(i ? ",[" : "[", out);
		tk_text_write_json(out, tk_blob_at(&d->shown, d->captions.at[i].name)->bytes);
		fputc_unlocked(']', out);
	}
	for (size_t i = 0; i < d->boxes.list.len; i++) {
		const struct tk_flame_box *box = &d->boxes.list.at[i];

		tk_picture_write_node(out, caption_of(d, box), false, box->depth, i ? box->total : d->whole,
		                      &box->gap);
	}
	tk_picture_end(out);
}

static bool draw(const struct tk_folds *folds, const struct tk_flame_options *how, FILE *out)
{
	const struct tk_fold_tree *tree = tk_folds_tree(folds);
	tk_auto(drawing_clear) struct drawing d = { how, tree, tk_folds_compare(folds),
		                                        TK_MAX(tree->total, how->total) };
	tk_auto(tk_buffer_clear) struct tk_buffer unit = { 0 };
	uint64_t seed = tk_hash_u64(tk_now_ns());
	double least = how->narrowest_is_percent
	                   ? d.whole * how->narrowest / 100
	                   : how->narrowest / ((how->width - 2 * MARGIN) / d.whole);

	memcpy(d.random_state, &seed, sizeof(d.random_state));
	if (!tk_flame_boxes_build(&d.boxes, folds, least))
		return false;
	d.layout = (struct tk_layout){
		.width = how->width,
		.margin = MARGIN,
		.row = how->row,
		.header = how->font_size * (*how->subtitle ? 5 : 3),
		.footer = how->font_size * 2 + 10,
		.char_width = how->font_size * how->font_width,
		.is_fixed = true,
		.ellipsis = "..",
		.unit = unescaped(&unit, tk_slice_of(how->count_name)),
		.name_type = how->name_type,
	};
	d.layout.height = d.layout.header + (d.boxes.max_depth + 1.0) * how->row + d.layout.footer;
	write_top(out, &d.layout, how, how->title);
	fputs("<g id=\"frames\">\n", out);
	for (size_t i = 0; i < d.boxes.list.len && !ferror(out); i++)
		write_box(&d, &d.boxes.list.at[i], out);
	fputs("</g>\n", out);
	if (d.numbering.failed || d.figures.failed || d.text.failed)
		return false;
	if (!ferror(out))
		write_data(&d, out);
	return true;
}

/* References mean nothing in a script, which has escapes of its own. */
static void write_as_ascii(const char *text, FILE *out)
{
	const char *script = strstr(text, "<script id=\"data\"");

	while (*text) {
		uint32_t point = tk_utf8_next(&text);

		if (point < 0x80)
			fputc_unlocked((int)point, out);
		else if (text <= script)
			fprintf(out, "&#%" PRIu32 ";", point);
		else if (point < 0x10000)
			fprintf(out, "\\u%04" PRIx32, point);
		else
			fprintf(out, "\\u%04" PRIx32 "\\u%04" PRIx32, 0xd7c0 + (point >> 10),
			        0xdc00 + (point & 0x3ff));
	}
}

bool tk_flame_write(const struct tk_folds *folds, const struct tk_flame_options *options, FILE *out,
                    struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	if (!*options->encoding)
		return draw(folds, options, out) || tk_fail_memory(err);
	FILE *memory = tk_buffer_open(&text);
	bool ok = memory && draw(folds, options, memory);
	if (!tk_buffer_close(memory) || !ok)
		return tk_fail_memory(err);
	write_as_ascii(tk_buffer_string(&text), out);
	return true;
}
