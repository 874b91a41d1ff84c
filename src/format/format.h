/* The profile formats, behind one table. One thread per profile. */
#pragma once

#include "base/reader.h"
#include "profile/tree.h"

struct tk_write_options {
	struct tk_view view;
	const char *title; /* for pictures; NULL for the recording's target */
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

/* NULL if there is none, with the choices in err. */
const struct tk_format *tk_format_named(const char *name, struct tk_error *err);
const struct tk_format *tk_format_for_path(const char *path, struct tk_error *err);

/* Fills an empty profile from bytes in any format that can be read. */
enum tk_read_result tk_format_read(struct tk_profile *empty, struct tk_reader bytes,
                                   struct tk_error *err);
