/* The profile formats, behind one table. One thread per profile. */
#pragma once

#include "base/stream.h"
#include "format/sources.h"
#include "profile/diff.h"

/* The parts of `perf script` text. */
enum tk_script_field {
	TK_SCRIPT_THREAD = 1,
	TK_SCRIPT_TID = 2,
	TK_SCRIPT_TIME = 4,
	TK_SCRIPT_PERIOD = 8,
	TK_SCRIPT_EVENT = 16,
	TK_SCRIPT_FRAMES = 32,
	TK_SCRIPT_SYMBOL = 64,
	TK_SCRIPT_MODULE = 128,
	TK_SCRIPT_INLINED = 256,
};

struct tk_write_options {
	struct tk_view view;
	const char *title;          /* for pictures; NULL for the recording's target */
	const struct tk_diff *diff; /* if the profile is two that are compared */
	bool scales_before;         /* of those two, to the same total; for folded stacks */
	/* For the viewer. */
	const char *notice; /* a warning to show above it, or NULL */
	struct tk_source_finder sources;
	struct tk_embedded *embedded; /* is told what the page took in; may be NULL */
	/* For `perf script` text. */
	unsigned script_omits; /* a set of enum tk_script_field */
	bool script_has_pid;
};

/* Zeroed, it is the default. The caller clears the notes. */
struct tk_read_options {
	bool wants_before;      /* of folded stacks with two counts, the first */
	bool was_comparison;    /* set if they had two */
	struct tk_buffer notes; /* gets a line for each thing that the user should know */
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
	bool is_lines;               /* of text, which tools read as a stream */
	bool is_gzipped;             /* whatever the file is called */
	bool is_recording; /* it is written as it grows, so never gzipped; an earlier one is kept */
	bool holds_several_metrics;
	bool shows_comparison;
	bool opens_in_browser;
	bool embeds_sources;
	/* Stream errors are left in `out` for the caller to find. */
	bool (*write)(const struct tk_profile *profile, const struct tk_write_options *options,
	              FILE *out, struct tk_error *err);
	/* These two are for a binary format. read.c lists the readers of text. */
	bool (*recognises)(struct tk_reader bytes);
	enum tk_read_result (*read)(struct tk_profile *empty, struct tk_reader bytes,
	                            struct tk_error *err);
};

extern const struct tk_format tk_format_tkb;
extern const struct tk_format tk_format_svg;
extern const struct tk_format tk_format_folded;
extern const struct tk_format tk_format_html;
extern const struct tk_format tk_format_markdown;
extern const struct tk_format tk_format_firefox;
extern const struct tk_format tk_format_speedscope;
extern const struct tk_format tk_format_pprof;
extern const struct tk_format tk_format_script;
extern const struct tk_format tk_format_jfr;

/* NULL if there is none, with the choices in err. */
const struct tk_format *tk_format_named(const char *name, struct tk_error *err);
const struct tk_format *tk_format_for_path(const char *path, struct tk_error *err);

/* The format that is read whole and starts with these bytes, or NULL. */
const struct tk_format *tk_format_of_bytes(struct tk_reader bytes);

/* Writes it gzipped if the format always is, or if `path` ends in .gz. */
bool tk_format_write(const struct tk_format *format, const char *path,
                     const struct tk_profile *profile, const struct tk_write_options *options,
                     FILE *out, struct tk_error *err);
/* The same, into memory. */
bool tk_format_write_to_buffer(const struct tk_format *format, const char *path,
                               const struct tk_profile *profile,
                               const struct tk_write_options *options, struct tk_buffer *bytes,
                               struct tk_error *err);

/* For the writers. The second gives "key=value, key=value". */
const char *tk_format_title(const struct tk_profile *profile,
                            const struct tk_write_options *options);
const char *tk_format_labels(const struct tk_profile *profile, uint32_t labels,
                             struct tk_buffer *text);

/* What a reader's result becomes once the stream's own failure, if any, is counted. */
enum tk_read_result tk_read_result_after(const struct tk_stream *stream, enum tk_read_result result,
                                         struct tk_error *err);

/* Begins a page that may load only from these sources: "none" or "self". */
void tk_html_write_head(FILE *out, const char *sources);
