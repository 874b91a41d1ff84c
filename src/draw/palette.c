#include "draw/palette.h"

#include <math.h>

#include "base/hash.h"
#include "format/json.h"
#include "profile/diff.h"
#include "profile/waits.h"

#define NOISE_COLOUR 0xd8d3cb

/* The first and the last shade of a hue. */
struct gradient {
	const char *label;
	unsigned first;
	unsigned last;
};

/* They differ in lightness or along the blue-orange axis, which colour blindness spares. All are
 * light enough for dark text, so they serve on a dark page too. */
static const struct gradient hues[TK_HUE_COUNT] = {
	[TK_CATEGORY_APP] = { "App", 0x39b466, 0x4bc68d },
	[TK_CATEGORY_PROGRAM] = { "Program", 0xfa7031, 0xfba453 },
	[TK_CATEGORY_JIT] = { "Generated", 0x66c59d, 0x7fcfbb },
	[TK_CATEGORY_GEM] = { "Packages", 0x81d3c6, 0x9bdbdc },
	[TK_CATEGORY_STANDARD_LIBRARY] = { "Standard library", 0xc2db8d, 0xc7e3a8 },
	[TK_CATEGORY_EXTENSION] = { "C extensions", 0xe76461, 0xec9481 },
	[TK_CATEGORY_VM] = { "VM", 0xebbf9c, 0xf1dbb9 },
	[TK_CATEGORY_LIBRARY] = { "Libraries", 0xf5b949, 0xf7de6b },
	[TK_CATEGORY_KERNEL] = { "Kernel", 0x76b8e7, 0x95b9ec },
	[TK_CATEGORY_MARKER] = { "Markers", 0xa796e6, 0xc9b3ed },
	[TK_CATEGORY_INCOMPLETE] = { "Cut stacks", 0xd691d1, 0xe0abd3 },
	[TK_HUE_THREAD] = { "Threads", 0xd6d2cd, 0xd6d2cd },
	[TK_HUE_RUNNABLE] = { "Waiting for a CPU", 0xe5d543, 0xe5d543 },
	[TK_HUE_BLOCKED] = { "Asleep", 0x919cb6, 0x919cb6 },
};
/* Idle is the faintest, so that the waits which hold work up stand out. */
static const unsigned reason_colours[TK_REASON_COUNT] = {
	[TK_REASON_NONE] = 0xfa8a42,       [TK_REASON_LOCK] = 0xf0609a,
	[TK_REASON_IDLE] = 0xc9ced9,       [TK_REASON_SLEEP] = 0x5cc3c9,
	[TK_REASON_NETWORK] = 0x4f9bf5,    [TK_REASON_DISK] = 0x55b85c,
	[TK_REASON_PIPE] = 0xa5d5fa,       [TK_REASON_CHILD] = 0xbb9a76,
	[TK_REASON_PAGE_FAULT] = 0xb3de8c, [TK_REASON_INTERPRETER_LOCK] = 0xf7b3cf,
	[TK_REASON_GC] = 0xb088f0,         [TK_REASON_STOPPED] = 0x9a9a8a,
	[TK_REASON_OTHER] = 0x919cb6,      [TK_REASON_CPU] = 0xe5d543,
	[TK_REASON_QUOTA] = 0xb5a400,
};
static const struct gradient grew = { .first = 0xf9c1a9, .last = 0xf3753f };
static const struct gradient shrank = { .first = 0xa9d1f9, .last = 0x3f99f3 };

const char *tk_hue_name(unsigned hue)
{
	static const char *const others[] = { "thread", "runnable", "blocked" };

	return hue < TK_CATEGORY_COUNT ? tk_category_names[hue] : others[hue - TK_CATEGORY_COUNT];
}

const char *tk_hue_label(unsigned hue)
{
	return hues[hue].label;
}

unsigned tk_shade_of(const char *name)
{
	return (unsigned)(tk_hash_bytes(name, strlen(name)) % TK_SHADES);
}

static unsigned blend(const struct gradient *gradient, unsigned shade)
{
	unsigned colour = 0;

	for (unsigned shift = 0; shift < 24; shift += 8) {
		unsigned first = gradient->first >> shift & 0xff;
		unsigned last = gradient->last >> shift & 0xff;

		colour |= (first * (TK_SHADES - 1 - shade) + last * shade) / (TK_SHADES - 1) << shift;
	}
	return colour;
}

unsigned tk_colour_of(unsigned hue, unsigned shade)
{
	return blend(&hues[hue], shade);
}

unsigned tk_colour_of_shift(const struct tk_shift *shift)
{
	if (shift->is_noise)
		return NOISE_COLOUR;
	double growth = (shift->after - shift->before) / (TK_MAX(shift->after, shift->before) ?: 1);
	return blend(growth > 0 ? &grew : &shrank,
	             (unsigned)lround(sqrt(fabs(growth)) * (TK_SHADES - 1)));
}

static void write_shades(FILE *out, const char *key, const struct gradient *gradient)
{
	fprintf(out, ",\"%s\":", key);
	for (unsigned shade = 0; shade < TK_SHADES; shade++)
		fprintf(out, "%c\"#%06x\"", shade ? ',' : '[', blend(gradient, shade));
	fputc(']', out);
}

void tk_palette_write_json(FILE *out)
{
	fputs("{\"kinds\":{", out);
	for (unsigned hue = 0; hue < TK_HUE_COUNT; hue++) {
		fprintf(out, "%s\"%s\":{\"isMine\":%s,\"canHide\":%s", hue ? "," : "", tk_hue_name(hue),
		        hue <= TK_CATEGORY_JIT ? "true" : "false",
		        hue < TK_CATEGORY_MARKER ? "true" : "false");
		tk_json_text(out, "label", hues[hue].label);
		write_shades(out, "shades", &hues[hue]);
		fputc('}', out);
	}
	fputs("},", out);
	TK_JSON_LIST(out, "reasons", 0, TK_REASON_COUNT,
	             fprintf(out, "{\"name\":\"%s\",\"colour\":\"#%06x\"}",
	                     tk_reason_name((enum tk_reason)i), reason_colours[i]));
	fprintf(out, ",\"usualShade\":%d,\"noise\":\"#%06x\"", TK_USUAL_SHADE, NOISE_COLOUR);
	write_shades(out, "grew", &grew);
	write_shades(out, "shrank", &shrank);
	fputs(",\"match\":\"" TK_MATCH_COLOUR "\",\"inlinedOpacity\":" TK_INLINED_OPACITY "}", out);
}
