/* The profile formats, behind one table. One thread per profile. */
#pragma once

#include "format/sources.h"
#include "profile/diff.h"

struct tk_write_options {
	struct tk_view view;
	const char *title;          /* for pictures; NULL for the recording's target */
	const struct tk_diff *diff; /* if the profile is two that are compared; for pictures */
	/* For the viewer. */
	struct tk_source_finder sources;
	const char *summary_json; /* as `report` or `diff` prints it; may be NULL */
};

/* How much of an input became the profile. */
enum tk_read_result {
	TK_READ_WHOLE,
	TK_READ_UNFINISHED, /* its writer was stopped, or is still at work; err says so */
	TK_READ_DAMAGED,    /* the profile holds what came before the damage that err names */
	TK_READ_FAILED,
};

struct tk_format {
	const char *name;
	const char *extension;
	const char *other_extension; /* or NULL */
	bool is_gzipped;             /* whatever the file is called */
	/* Stream errors are left in `out` for the caller to find. */
	bool (*write)(const struct tk_profile *profile, const struct tk_write_options *options,
	              FILE *out, struct tk_error *err);
	/* These two are NULL for a format that is only written. */
	bool (*recognises)(struct tk_reader bytes);
	enum tk_read_result (*read)(struct tk_profile *empty, struct tk_reader bytes,
	                            struct tk_error *err);
};

extern const struct tk_format tk_format_tkb;
extern const struct tk_format tk_format_svg;
extern const struct tk_format tk_format_folded;
extern const struct tk_format tk_format_html;
extern const struct tk_format tk_format_firefox;
extern const struct tk_format tk_format_speedscope;
extern const struct tk_format tk_format_pprof;

/* NULL if there is none, with the choices in err. */
const struct tk_format *tk_format_named(const char *name, struct tk_error *err);
const struct tk_format *tk_format_for_path(const char *path, struct tk_error *err);

/* Writes it gzipped if the format always is, or if `path` ends in .gz. */
bool tk_format_write(const struct tk_format *format, const char *path,
                     const struct tk_profile *profile, const struct tk_write_options *options,
                     FILE *out, struct tk_error *err);

/* For the writers. The second gives "key=value, key=value". */
const char *tk_format_title(const struct tk_profile *profile,
                            const struct tk_write_options *options);
const char *tk_format_labels(const struct tk_profile *profile, uint32_t labels,
                             struct tk_buffer *text);

/* Fills an empty profile from bytes in any format that can be read, gzipped or not. */
enum tk_read_result tk_format_read(struct tk_profile *empty, struct tk_reader bytes,
                                   struct tk_error *err);
