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

static bool write_part(struct tk_inputs *inputs, struct tk_outputs *outputs, char **names,
                       FILE *out, struct tk_error *err)
{
	if (names[0])
		return tk_diff_write_page(inputs, outputs, names, out, err);
	tk_auto(tk_profile_free_local) struct tk_profile *profile =
		tk_inputs_read(inputs, names + 1, &outputs->options.view, err);
	return profile && tk_outputs_suit(outputs, profile, err) &&
	       tk_format_write(&tk_format_html, "", profile, &outputs->options, out, err);
}

/* The title comes from the browser, whose clock the chart goes by. */
static bool write_viewer(struct tk_store_page *page, const struct tk_request *request, FILE *out,
                         struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer before = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer after = { 0 };
	char *names[] = { NULL, name_part(page, request, "part", &after, err), NULL };
	struct tk_outputs outputs = *page->outputs;
	struct tk_inputs inputs = *page->inputs;

	if (!names[1] || (tk_request_value(request, "before") &&
	                  !(names[0] = name_part(page, request, "before", &before, err))))
		return false;
	outputs.options.title = outputs.options.title ?: tk_request_value(request, "title");
	if (write_part(&inputs, &outputs, names, out, err))
		return true;
	/* Wall recordings hold all that CPU recordings do. */
	outputs.options.notice =
		"This time has both CPU and wall recordings, so only the time on a CPU is shown. "
		"Choose a range with only wall recordings to see their waits.";
	inputs.has_mode = true;
	inputs.mode = TK_MODE_CPU;
	return !page->inputs->has_mode &&
	       write_part(&inputs, &outputs, names, out, &(struct tk_error){ 0 });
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
