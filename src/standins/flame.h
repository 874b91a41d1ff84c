/* Folded stacks as the picture that flamegraph.pl draws. One thread at a time. */
#pragma once

#include "format/folds.h"
#include "standins/lookup.h"
#include "standins/palette.h"

/* No text is NULL. Sizes are in pixels. */
struct tk_flame_options {
	const char *title;
	const char *subtitle;
	const char *notes;
	const char *font;
	const char *count_name;
	const char *name_type;
	const char *encoding; /* "" for UTF-8; any other gets only ASCII */
	const char *background[2];
	double width;
	double row;
	double font_size;
	double font_width; /* as a part of the size */
	double narrowest;
	bool narrowest_is_percent;
	double total; /* that the width stands for, if it is more than the sum of the counts */
	double factor;
	unsigned palette;
	enum tk_colouring colouring;
	bool is_inverted;
	bool negates;
	struct tk_lookup *colours;          /* may be NULL; those that it lacks are added */
	const struct tk_lookup *attributes; /* KEY=VALUE, with tabs between */
};

/* The counts must add up to more than 0. Stream errors are left in `out`. */
bool tk_flame_write(const struct tk_folds *folds, const struct tk_flame_options *options, FILE *out,
                    struct tk_error *err);

/* A picture that shows only this text. */
void tk_flame_write_message(const char *message, const struct tk_flame_options *options, FILE *out);
