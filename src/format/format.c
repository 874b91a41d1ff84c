#include "format/format.h"

#include "base/text.h"
#include "format/gzip_parts.h"

static const struct tk_format *const formats[] = {
	&tk_format_tkb,     &tk_format_svg,   &tk_format_folded, &tk_format_html, &tk_format_speedscope,
	&tk_format_firefox, &tk_format_pprof, &tk_format_script, &tk_format_jfr,  &tk_format_markdown,
};

static void list_formats(struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer list = { 0 };

	for (size_t i = 0; i < TK_COUNT(formats); i++)
		tk_buffer_printf(&list, "%s%s (%s)", i ? ", " : "", formats[i]->name,
		                 formats[i]->extension);
	tk_error_advise(err, "Use the extension of one of these, or --format: %s.",
	                tk_buffer_string(&list));
}

const struct tk_format *tk_format_named(const char *name, struct tk_error *err)
{
	for (size_t i = 0; i < TK_COUNT(formats); i++) {
		if (strcmp(name, formats[i]->name) == 0)
			return formats[i];
	}
	tk_error_set(err, 0, "there is no format called '%s'", name);
	list_formats(err);
	return NULL;
}

static bool has_extension(const char *path, const char *extension, bool may_be_gzipped)
{
	char gzipped[32];

	if (!extension)
		return false;
	snprintf(gzipped, sizeof(gzipped), "%s.gz", extension);
	return tk_ends_with(path, extension) || (may_be_gzipped && tk_ends_with(path, gzipped));
}

const struct tk_format *tk_format_for_path(const char *path, struct tk_error *err)
{
	for (size_t i = 0; i < TK_COUNT(formats); i++) {
		if (has_extension(path, formats[i]->extension, !formats[i]->is_recording) ||
		    has_extension(path, formats[i]->other_extension, !formats[i]->is_recording))
			return formats[i];
	}
	tk_error_set(err, 0, "cannot tell a format from the name '%s'", path);
	list_formats(err);
	return NULL;
}

static void write_part(FILE *out, const struct tk_buffer *part,
                       __attribute__((unused)) size_t index)
{
	fwrite(part->data, 1, part->len, out);
}

bool tk_format_write(const struct tk_format *format, const char *path,
                     const struct tk_profile *profile, const struct tk_write_options *options,
                     FILE *out, struct tk_error *err)
{
	/* The other formats are opened in browsers, which take only one member. */
	struct tk_gzip_parts parts = { format->is_lines ? TK_GZIP_PART_SIZE : SIZE_MAX, write_part,
		                           out };

	if (!format->is_gzipped && !tk_ends_with(path, ".gz"))
		return format->write(profile, options, out, err);
	FILE *packing = tk_gzip_parts_open(&parts);
	bool written = packing && format->write(profile, options, packing, err);
	parts.is_abandoned = !written;
	return tk_buffer_close(packing) ? written : tk_fail_memory(err);
}

bool tk_format_write_to_buffer(const struct tk_format *format, const char *path,
                               const struct tk_profile *profile,
                               const struct tk_write_options *options, struct tk_buffer *bytes,
                               struct tk_error *err)
{
	FILE *memory = tk_buffer_open(bytes);
	bool ok = memory && tk_format_write(format, path, profile, options, memory, err);

	return tk_buffer_close(memory) ? ok : tk_fail_memory(err);
}

const char *tk_format_title(const struct tk_profile *profile,
                            const struct tk_write_options *options)
{
	const char *title = options->title ?: tk_profile_fact_text(profile, TK_FACT_TARGET);

	return *title ? title : "Flame graph";
}

const char *tk_format_labels(const struct tk_profile *profile, uint32_t labels,
                             struct tk_buffer *text)
{
	for (; labels; labels = profile->labels.at[labels].rest)
		tk_buffer_printf(text, "%s%s=%s", text->len ? ", " : "",
		                 tk_profile_text(profile, profile->labels.at[labels].key),
		                 tk_profile_text(profile, profile->labels.at[labels].value));
	return tk_buffer_string(text);
}

const struct tk_format *tk_format_of_bytes(struct tk_reader bytes)
{
	for (size_t i = 0; i < TK_COUNT(formats); i++) {
		if (formats[i]->recognises && formats[i]->recognises(bytes))
			return formats[i];
	}
	return NULL;
}

enum tk_read_result tk_read_result_after(const struct tk_stream *stream, enum tk_read_result result,
                                         struct tk_error *err)
{
	if (!tk_stream_failed(stream, err))
		return result;
	return result == TK_READ_FAILED || tk_stream_was_refused(stream) ? TK_READ_FAILED
	                                                                 : TK_READ_DAMAGED;
}
