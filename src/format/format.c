#include "format/format.h"

#include "base/text.h"

static const struct tk_format *const formats[] = {
	&tk_format_tkb,
	&tk_format_svg,
	&tk_format_folded,
};

static void list_formats(struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer list = { 0 };

	for (size_t i = 0; i < TK_COUNT(formats); i++)
		tk_buffer_printf(&list, "%s%s", i ? ", " : "", formats[i]->name);
	tk_error_advise(err, "Use one of these as the extension, or with --format: %s.",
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

const struct tk_format *tk_format_for_path(const char *path, struct tk_error *err)
{
	for (size_t i = 0; i < TK_COUNT(formats); i++) {
		if (tk_ends_with(path, formats[i]->extension))
			return formats[i];
	}
	tk_error_set(err, 0, "cannot tell a format from the name '%s'", path);
	list_formats(err);
	return NULL;
}

enum tk_read_result tk_format_read(struct tk_profile *empty, struct tk_reader bytes,
                                   struct tk_error *err)
{
	for (size_t i = 0; i < TK_COUNT(formats); i++) {
		if (formats[i]->recognises && formats[i]->recognises(bytes))
			return formats[i]->read(empty, bytes, err);
	}
	tk_error_set(err, 0, bytes.len ? "not a takibi recording" : "the file is empty");
	return TK_READ_FAILED;
}
