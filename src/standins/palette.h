/* The colours of flamegraph.pl, so that a function looks the same in old and new pictures. Any
 * thread. */
#pragma once

#include "base/text.h"

/* Up to a NULL. The first is the default. */
extern const char *const tk_palette_names[];

enum tk_colouring {
	TK_COLOURING_STEADY, /* as if by chance, but fixed by the name */
	TK_COLOURING_HASH,   /* names that start alike look alike */
	TK_COLOURING_RANDOM,
};

/* These two give "rgb(R,G,B)". The name has its _[k] and the like. */
struct tk_short_text tk_palette_colour(unsigned palette, enum tk_colouring colouring,
                                       const char *name, unsigned short random_state[3]);
/* Red for a change up to `most`, and blue for one down to minus that. */
struct tk_short_text tk_palette_change(double change, double most);

/* The top and the bottom of a background. `wanted` is "" for the palette's own. False if there is
 * no such background. */
bool tk_palette_background(unsigned palette, const char *wanted, const char *ends[2]);

/* Whether it tells the stack that woke a thread from the thread's own. */
bool tk_palette_shows_wakers(unsigned palette);
