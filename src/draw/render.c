#include "draw/render.h"

#include "report/summary.h"

bool tk_render(const struct tk_format *format, const char *path, const struct tk_profile *profile,
               const struct tk_write_options *options, FILE *out, struct tk_error *err)
{
	struct tk_write_options how = *options;
	tk_auto_free char *summary = NULL;

	if (format->embeds_summary && !how.summary_json &&
	    !(how.summary_json = summary = tk_summary_brief_json(profile, &how.view, err)))
		return false;
	return tk_format_write(format, path, profile, &how, out, err);
}

bool tk_render_to_buffer(const struct tk_format *format, const char *path,
                         const struct tk_profile *profile, const struct tk_write_options *options,
                         struct tk_buffer *bytes, struct tk_error *err)
{
	FILE *memory = tk_buffer_open(bytes);
	bool ok = memory && tk_render(format, path, profile, options, memory, err);

	return tk_buffer_close(memory) ? ok : tk_fail_memory(err);
}
