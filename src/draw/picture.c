#include "draw/picture.h"

#include <math.h>
#include <stdlib.h>

#include "format/json.h"

#define LABEL_INDENT 3
#define LARGEST_EXACT 9e15

extern const char tk_embedded_flamegraph_js[];

static const char common_style[] =
	"#frames>*{cursor:pointer}"
	"#frames text{pointer-events:none}"
	"#frames>:hover rect{stroke:#1c1917}"
	".ancestor{opacity:.55}"
	"#controls{font:13px system-ui,sans-serif;display:flex;gap:8px;align-items:center;"
	"justify-content:flex-end;padding:3px}"
	"#search{width:150px;min-width:0}#reset{white-space:nowrap}"
	"#ignorecase[aria-pressed=true]{font-weight:bold}";

void tk_picture_begin(FILE *out, const struct tk_layout *layout, const char *encoding,
                      const char *style)
{
	fprintf(
		out,
		"<?xml version=\"1.0\" encoding=\"%s\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" "
		"width=\"%.15g\" height=\"%.15g\" viewBox=\"0 0 %.15g %.15g\">\n<style>%s",
		encoding ?: "UTF-8", layout->width, layout->height, layout->width, layout->height,
		common_style);
	tk_text_write(out, style, TK_ESCAPE_XML);
	fputs("</style>\n", out);
}

/* printf would take most of the time that a large picture needs. */
static void write_pixels(FILE *out, const char *before, double pixels)
{
	int64_t tenths = llrint(pixels * 10);

	fputs_unlocked(before, out);
	if (tenths < 0)
		fputc_unlocked('-', out);
	tk_json_number(out, llabs(tenths) / 10);
	fputc_unlocked('.', out);
	fputc_unlocked('0' + (int)(llabs(tenths) % 10), out);
}

/* The number of characters that fit in so many columns, of which those from Hangul on take two. */
static size_t fitting_chars(const char *text, size_t columns)
{
	size_t chars = 0;

	for (size_t used = 0; *text; chars++) {
		uint32_t point = (unsigned char)*text < 0x80 ? (unsigned char)*text++ : tk_utf8_next(&text);

		used += point >= 0x1100 && (point < 0x1200 || point >= 0x2e80) && point != 0xfffd ? 2 : 1;
		if (used > columns)
			break;
	}
	return chars;
}

static void write_label(FILE *out, const struct tk_layout *layout, const struct tk_box *box)
{
	double room = (box->width - (layout->is_fixed ? 0 : 2 * LABEL_INDENT)) / layout->char_width;

	if (room < 3)
		return;
	size_t columns = (size_t)fmin(room, 1e9);
	size_t chars = fitting_chars(box->name, columns);
	bool fits = tk_text_length(box->name) <= chars;
	write_pixels(out, "<text x=\"", box->x + LABEL_INDENT);
	write_pixels(out, "\" y=\"", box->y + box->height / 2 + (layout->is_fixed ? 3 : 4));
	fputs_unlocked("\">", out);
	tk_text_write_prefix(
		out, box->name,
		fits ? chars : fitting_chars(box->name, columns - tk_text_length(layout->ellipsis)),
		TK_ESCAPE_XML);
	fputs_unlocked(fits ? "" : layout->ellipsis, out);
	fputs_unlocked("</text>", out);
}

void tk_picture_write_box(FILE *out, const struct tk_layout *layout, const struct tk_box *box)
{
	double right = box->x + box->width - (!layout->is_fixed && box->width > 3);

	fputs_unlocked(box->is_link ? "<a" : "<g", out);
	if (box->attributes)
		fputs_unlocked(box->attributes, out);
	else if (!layout->is_fixed)
		fputs_unlocked(box->is_inlined ? " class=\"frame inlined\"" : " class=\"frame\"", out);
	fputs_unlocked("><title>", out);
	tk_text_write(out, box->tooltip ?: box->name, TK_ESCAPE_XML);
	tk_text_write(out, box->tooltip ? "" : box->figures, TK_ESCAPE_XML);
	write_pixels(out, "</title><rect x=\"", box->x);
	write_pixels(out, "\" y=\"", box->y);
	write_pixels(out, "\" width=\"", (rint(right * 10) - rint(box->x * 10)) / 10);
	write_pixels(out, "\" height=\"", box->height);
	fputs_unlocked("\" fill=\"", out);
	tk_text_write(out, box->fill, TK_ESCAPE_XML);
	fputs_unlocked(layout->is_fixed ? "\" rx=\"2\"/>" : "\"/>", out);
	write_label(out, layout, box);
	fputs_unlocked(box->is_link ? "</a>\n" : "</g>\n", out);
}

void tk_picture_begin_captions(FILE *out, const struct tk_layout *layout)
{
	fprintf(out,
	        "<script id=\"data\" type=\"application/json\"><![CDATA[{\"layout\":{\"margin\":%g,"
	        "\"row\":%g,\"header\":%g,\"footer\":%g,\"charWidth\":%g,\"narrowest\":%g},"
	        "\"isFixed\":%s",
	        layout->margin, layout->row, layout->header, layout->footer, layout->char_width,
	        layout->narrowest, layout->is_fixed ? "true" : "false");
	tk_json_text(out, "unit", layout->unit);
	tk_json_text(out, "ellipsis", layout->ellipsis);
	tk_json_text(out, "nameType", layout->name_type ?: "");
	fputs(",\n\"captions\":[", out);
}

static void write_amount(FILE *out, double amount)
{
	fputc_unlocked(',', out);
	if (amount == floor(amount) && amount < LARGEST_EXACT)
		tk_json_number(out, (int64_t)amount);
	else
		fprintf(out, "%.15g", amount);
}

void tk_picture_write_node(FILE *out, uint64_t caption, bool is_inlined, uint32_t depth,
                           double total, const double *gap)
{
	fputs_unlocked(depth ? "," : "],\n\"nodes\":[", out);
	tk_json_number(out, (int64_t)(caption * 2 + is_inlined));
	write_amount(out, depth);
	write_amount(out, total);
	if (gap)
		write_amount(out, *gap);
}

void tk_picture_end(FILE *out)
{
	fprintf(out, "]}]]></script>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
	        tk_embedded_flamegraph_js);
}
