/* The colours of the SVG and the viewer, which gets them as data. A frame's colour goes by its
 * category, which is also what `--kind` chooses by. Colours are 0xRRGGBB. Any thread. */
#pragma once

#include <stdio.h>

#include "profile/view.h"

/* A hue is an enum tk_category, or one of these for a box that is no frame. */
enum {
	TK_HUE_THREAD = TK_CATEGORY_COUNT,
	TK_HUE_RUNNABLE,
	TK_HUE_BLOCKED,
	TK_HUE_COUNT
};

/* Each hue has this many shades, so that neighbours can be told apart. */
#define TK_SHADES 7
#define TK_USUAL_SHADE (TK_SHADES / 2)

/* For style sheets: what a search finds, and how much of its colour an inlined frame keeps. */
#define TK_MATCH_COLOUR "#e879f9"
#define TK_INLINED_OPACITY "0.6"

/* "gem", as for `--kind`, and "Packages", for a legend. */
const char *tk_hue_name(unsigned hue);
const char *tk_hue_label(unsigned hue);

/* The same name always gets the same shade, so that two graphs can be compared by eye. */
unsigned tk_shade_of(const char *name);
unsigned tk_colour_of(unsigned hue, unsigned shade);

/* In a comparison: orange grew, blue shrank, and grey is noise. */
struct tk_shift;
unsigned tk_colour_of_shift(const struct tk_shift *shift);

/* The JSON object that viewer/html/palette.js describes. */
void tk_palette_write_json(FILE *out);
