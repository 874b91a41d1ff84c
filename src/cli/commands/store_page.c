#include "cli/commands/store_page.h"

#include "cli/commands/comparison.h"
#include "profile/labels.h"

extern const char tk_embedded_history[];

void tk_store_page_clear(struct tk_store_page *page)
{
	tk_chart_clear(&page->chart);
}

/* The store's name, with the part that the query gives after it. No other path can come of it. */
static char *name_part(const struct tk_store_page *page, const struct tk_request *request,
                       const char *key, struct tk_buffer *name, struct tk_error *err)
{
	tk_auto(tk_selection_clear) struct tk_selection whole = { 0 };
	tk_auto(tk_selection_clear) struct tk_selection asked = { 0 };
	const char *part = tk_request_value(request, key) ?: "";

	tk_buffer_printf(name, "%s%s%s", page->name, *part ? "@" : "", part);
	if (!tk_selection_parse(&whole, page->name, err) ||
	    !tk_selection_parse(&asked, tk_buffer_string(name), err))
		return NULL;
	if (strcmp(whole.path, asked.path) == 0)
		return (char *)name->data;
	tk_error_set(err, 0, "'%s' is no part of this folder", part);
	return NULL;
}

static bool write_chart(struct tk_store_page *page, const struct tk_request *request, FILE *out,
                        struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	tk_auto(tk_selection_clear) struct tk_selection selection = { 0 };
	const char *name = name_part(page, request, "part", &text, err);
	uint64_t last_ns;

	return name && tk_selection_parse(&selection, name, err) &&
	       tk_parse_duration(tk_request_value(request, "last") ?: "0", &last_ns, err) &&
	       tk_chart_write(&page->chart, page->inputs, &selection, last_ns,
	                      tk_request_value(request, "by") ?: TK_LABEL_SERVICE, out, err);
}

static bool write_viewer(struct tk_store_page *page, const struct tk_request *request, FILE *out,
                         struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer before = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer after = { 0 };
	char *names[] = { NULL, name_part(page, request, "part", &after, err), NULL };

	if (!names[1])
		return false;
	if (tk_request_value(request, "before"))
		return (names[0] = name_part(page, request, "before", &before, err)) &&
		       tk_diff_write_page(page->inputs, page->outputs, names, out, err);
	tk_auto(tk_profile_free_local) struct tk_profile *profile =
		tk_inputs_read(page->inputs, names + 1, &page->outputs->options.view, err);
	return profile && tk_outputs_suit(page->outputs, profile, err) &&
	       tk_format_write(&tk_format_html, "", profile, &page->outputs->options, out, err);
}

bool tk_store_page_answer(struct tk_store_page *page, const struct tk_request *request,
                          const char **type, FILE *out, struct tk_error *err)
{
	*type = TK_TYPE_HTML;
	if (strcmp(request->path, "view") == 0)
		return write_viewer(page, request, out, err);
	if (!*request->path) {
		tk_html_write_head(out, "self");
		fprintf(out, "<title>takibi</title>\n%s", tk_embedded_history);
		return true;
	}
	*type = strcmp(request->path, "chart.json") == 0 ? TK_TYPE_JSON : NULL;
	return !*type || write_chart(page, request, out, err);
}
