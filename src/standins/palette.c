#include "standins/palette.h"

#include <math.h>

#include "base/util.h"

enum palette {
	HOT,
	MEM,
	IO,
	RED,
	GREEN,
	BLUE,
	AQUA,
	YELLOW,
	PURPLE,
	ORANGE,
	/* These choose one of the above for each name. */
	WAKEUP,
	CHAIN,
	JAVA,
	JS,
	PERL,
};

const char *const tk_palette_names[] = {
	"hot",    "mem",    "io",     "red",   "green", "blue", "aqua", "yellow",
	"purple", "orange", "wakeup", "chain", "java",  "js",   "perl", NULL,
};

/* For red, green and blue: the least, the range, and which of three numbers picks in it. */
static const struct {
	uint8_t least, range, pick;
} channels[][3] = {
	[HOT] = { { 205, 50, 2 }, { 0, 230, 0 }, { 0, 55, 1 } },
	[MEM] = { { 0, 0, 0 }, { 190, 50, 1 }, { 0, 210, 0 } },
	[IO] = { { 80, 60, 0 }, { 80, 60, 0 }, { 190, 55, 1 } },
	[RED] = { { 200, 55 }, { 50, 80 }, { 50, 80 } },
	[GREEN] = { { 50, 60 }, { 200, 55 }, { 50, 60 } },
	[BLUE] = { { 80, 60 }, { 80, 60 }, { 205, 50 } },
	[AQUA] = { { 50, 60 }, { 165, 55 }, { 165, 55 } },
	[YELLOW] = { { 175, 55 }, { 175, 55 }, { 50, 20 } },
	[PURPLE] = { { 190, 65 }, { 80, 60 }, { 190, 65 } },
	[ORANGE] = { { 190, 65 }, { 90, 65 }, { 0, 0 } },
};

static bool is_in_java_package(const char *name)
{
	static const char *const roots[] = { "java/", "javax/", "jdk/", "net/",
		                                 "org/",  "com/",   "io/",  "sun/" };

	name += *name == 'L';
	for (size_t i = 0; i < TK_COUNT(roots); i++) {
		if (tk_starts_with(name, roots[i]))
			return true;
	}
	return false;
}

static enum palette for_java(const char *name)
{
	if (tk_ends_with(name, "_[i]"))
		return AQUA;
	if (tk_ends_with(name, "_[j]") || is_in_java_package(name) || strstr(name, ":::"))
		return GREEN;
	return strstr(name, "::") ? YELLOW : tk_ends_with(name, "_[k]") ? ORANGE : RED;
}

static enum palette for_js(const char *name)
{
	const char *slash = strchr(name, '/');

	if (tk_ends_with(name, "_[j]"))
		return slash ? GREEN : AQUA;
	if (strstr(name, "::"))
		return YELLOW;
	if ((slash && strstr(slash, ".js")) || strcmp(name, " ") == 0)
		return GREEN;
	return strchr(name, ':') ? AQUA : strstr(name, "_[k]") ? ORANGE : RED;
}

static enum palette for_perl(const char *name)
{
	if (strstr(name, "::"))
		return YELLOW;
	if (strstr(name, "Perl") || strstr(name, ".pl"))
		return GREEN;
	return tk_ends_with(name, "_[k]") ? ORANGE : RED;
}

static enum palette hue_of(enum palette palette, const char *name)
{
	switch (palette) {
	case WAKEUP:
		return AQUA;
	case CHAIN:
		return strstr(name, "_[w]") ? AQUA : BLUE;
	case JAVA:
		return for_java(name);
	case JS:
		return for_js(name);
	case PERL:
		return for_perl(name);
	default:
		return palette;
	}
}

/* Three characters count, each for less than the one before. A 0 ends them. */
static double weigh(const uint32_t points[3])
{
	double sum = 0;
	double most = 1;
	double weight = 1;

	for (unsigned i = 0; i < 3 && points[i]; i++) {
		sum += (double)(points[i] % (10 + i)) / (9 + i) * weight;
		most += weight;
		weight *= 0.7;
	}
	return 1 - sum / most;
}

/* DTrace writes module`function, and of that only the function counts; read backwards, only the
 * module. */
static void pick_by_hash(const char *name, double picks[3])
{
	const char *mark = *name ? strchr(name + 1, '`') : NULL;
	const char *end = name + strlen(name);
	uint32_t first[3] = { 0 };
	uint32_t last[3] = { 0 };
	const char *at = mark ? mark + 1 : name;

	for (size_t i = 0; i < TK_COUNT(first) && *at; i++)
		first[i] = tk_utf8_next(&at);
	end = (*name ? memrchr(name, '`', (size_t)(end - name) - 1) : NULL) ?: end;
	for (at = name; at < end; last[0] = tk_utf8_next(&at)) {
		last[2] = last[1];
		last[1] = last[0];
	}
	picks[0] = weigh(first);
	picks[1] = picks[2] = weigh(last);
}

/* Perl's rand() is drand48(), here seeded with the sum of the characters. */
static double pick_steadily(const char *name)
{
	uint32_t sum = 0;

	while (*name)
		sum += tk_utf8_next(&name);
	return erand48((unsigned short[]){ 0x330e, (unsigned short)sum, (unsigned short)(sum >> 16) });
}

static struct tk_short_text rgb(const int parts[3])
{
	struct tk_short_text colour;

	snprintf(colour.text, sizeof(colour.text), "rgb(%d,%d,%d)", (uint8_t)parts[0],
	         (uint8_t)parts[1], (uint8_t)parts[2]);
	return colour;
}

struct tk_short_text tk_palette_colour(unsigned palette, enum tk_colouring colouring,
                                       const char *name, unsigned short random_state[3])
{
	enum palette hue = hue_of(palette, name);
	double picks[3];
	int parts[3];

	if (colouring == TK_COLOURING_HASH)
		pick_by_hash(name, picks);
	else if (colouring == TK_COLOURING_STEADY)
		picks[0] = picks[1] = picks[2] = pick_steadily(name);
	for (size_t i = 0; i < 3 && colouring == TK_COLOURING_RANDOM; i++)
		picks[i] = erand48(random_state);
	for (size_t i = 0; i < 3; i++)
		parts[i] =
			channels[hue][i].least + (int)(channels[hue][i].range * picks[channels[hue][i].pick]);
	return rgb(parts);
}

struct tk_short_text tk_palette_change(double change, double most)
{
	int rest = change == 0 ? 255 : (int)(210 * (most - fabs(change)) / most);

	return rgb((int[]){ change > 0 ? 255 : rest, rest, change < 0 ? 255 : rest });
}

bool tk_palette_background(unsigned palette, const char *wanted, const char *ends[2])
{
	static const char *const gradients[][3] = {
		{ "yellow", "#eeeeee", "#eeeeb0" },
		{ "blue", "#eeeeee", "#e0e0ff" },
		{ "green", "#eef2ee", "#e0ffe0" },
		{ "grey", "#f8f8f8", "#e8e8e8" },
	};

	if (!*wanted)
		wanted = palette == MEM                                           ? "green"
		         : palette == IO || palette == WAKEUP || palette == CHAIN ? "blue"
		         : palette >= RED && palette <= ORANGE                    ? "grey"
		                                                                  : "yellow";
	for (size_t i = 0; i < TK_COUNT(gradients); i++) {
		if (strcmp(wanted, gradients[i][0]) == 0) {
			ends[0] = gradients[i][1];
			ends[1] = gradients[i][2];
			return true;
		}
	}
	ends[0] = ends[1] = wanted;
	return *wanted == '#' && strlen(wanted) == 7 &&
	       strspn(wanted + 1, "0123456789abcdefABCDEF") == 6;
}

bool tk_palette_shows_wakers(unsigned palette)
{
	return palette == CHAIN;
}
