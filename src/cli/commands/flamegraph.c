#include <strings.h>

#include "cli/commands/commands.h"
#include "cli/io/file.h"
#include "cli/io/input.h"
#include "cli/say.h"
#include "standins/flame.h"

#define PALETTE_FILE "palette.map"
#define FEW_SAMPLES 100
#define LEAST_MEAN_PERIOD 50000
#define LARGEST_PIXELS 1e6
#define LARGEST_NUMBER 1e30

struct drawing {
	struct tk_flame_options how;
	struct tk_folds folds;
	struct tk_lookup colours;
	struct tk_lookup attributes;
	struct tk_reading reading;
	const char *background;
	const char *attribute_file;
	bool hashes;
	bool is_random;
	bool keeps_palette;
};

enum {
	/* Text, */
	TITLE = TK_LONG_ONLY,
	SUBTITLE,
	NOTES,
	FONT,
	COUNT_NAME,
	NAME_TYPE,
	ENCODING,
	BACKGROUND,
	ATTRIBUTES,
	/* numbers, */
	WIDTH,
	HEIGHT,
	FONT_SIZE,
	FONT_WIDTH,
	FACTOR,
	TOTAL,
	/* switches, */
	HASH,
	RANDOM,
	KEEP_PALETTE,
	REVERSE,
	INVERTED,
	CHART,
	NEGATE,
	/* and the rest. */
	NARROWEST,
	COLOURS,
};

static const char usage[] =
	"Usage: takibi flamegraph [OPTIONS] [FILE...] > flame.svg\n\n"
	"Draws folded stacks, as flamegraph.pl does. Without a file it reads standard input.";

static const char *const examples[] = {
	"flamegraph --title Checkout --colors java stacks.folded > flame.svg",
	NULL,
};

static const struct tk_option options[] = {
	{ TITLE, "title", "TEXT", "the heading (default: Flame Graph)" },
	{ SUBTITLE, "subtitle", "TEXT", "a second heading" },
	{ WIDTH, "width", "PIXELS", "of the picture (default: 1200)" },
	{ HEIGHT, "height", "PIXELS", "of each frame (default: 16)" },
	{ NARROWEST, "minwidth", "PIXELS|N%", "leave out narrower frames (default: 0.1)" },
	{ FONT, "fonttype", "FONT", "(default: Verdana)" },
	{ FONT_SIZE, "fontsize", "PIXELS", "(default: 12)" },
	{ FONT_WIDTH, "fontwidth", "PART", "a letter's width, as a part of the size (default: 0.59)" },
	{ COUNT_NAME, "countname", "TEXT",
	  "what the counts are (default: samples, or events if huge)" },
	{ NAME_TYPE, "nametype", "TEXT", "what the names are (default: Function:)" },
	{ COLOURS, "colors", "PALETTE",
	  "hot (the default), mem, io, wakeup, chain, java, js, perl or a colour" },
	{ BACKGROUND, "bgcolors", "COLOUR", "yellow, blue, green, grey or #rrggbb" },
	{ HASH, "hash", NULL, "give like names like colours" },
	{ RANDOM, "random", NULL, "pick colours at random" },
	{ KEEP_PALETTE, "cp", NULL, "keep colours from one picture to the next, in ./" PALETTE_FILE },
	{ REVERSE, "reverse", NULL, "merge stacks from their innermost frames" },
	{ INVERTED, "inverted", NULL, "draw from the top down" },
	{ CHART, "flamechart", NULL, "keep the lines in their order" },
	{ NEGATE, "negate", NULL, "swap red and blue in a comparison" },
	{ TOTAL, "total", "N", "the count that the whole width stands for" },
	{ FACTOR, "factor", "N", "multiply the counts that are shown" },
	{ ATTRIBUTES, "nameattr", "FILE", "links and attributes: NAME, and tab-separated KEY=VALUE" },
	{ NOTES, "notes", "TEXT", "a comment to put in the file" },
	{ ENCODING, "encoding", "NAME", "the encoding to declare (default: UTF-8)" },
	{ 0 },
};

static void drawing_clear(struct drawing *d)
{
	tk_folds_clear(&d->folds);
	tk_lookup_clear(&d->colours);
	tk_lookup_clear(&d->attributes);
}

static bool take_number(struct tk_flame_options *how, int id, const char *text,
                        struct tk_error *err)
{
	const struct {
		double *value, least, most;
	} *rule = (__typeof__(*rule)[]){
		{ &how->width, 21, LARGEST_PIXELS },
		{ &how->row, 1, LARGEST_PIXELS },
		{ &how->font_size, 0.1, LARGEST_PIXELS },
		{ &how->font_width, 0.01, 100 },
		{ &how->factor, 1 / LARGEST_NUMBER, LARGEST_NUMBER },
		{ &how->total, 0, LARGEST_NUMBER },
	} + (id - WIDTH);
	char *end;

	*rule->value = strtod(text, &end);
	return (end != text && !*end && *rule->value >= rule->least && *rule->value <= rule->most) ||
	       tk_fail(err, 0, "'%s' is not a number from %g to %g", text, rule->least, rule->most);
}

static bool take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct drawing *d = context;
	struct tk_flame_options *how = &d->how;
	const char **texts[] = { &how->title,    &how->subtitle,   &how->notes,
		                     &how->font,     &how->count_name, &how->name_type,
		                     &how->encoding, &d->background,   &d->attribute_file };
	bool *switches[] = { &d->hashes,         &d->is_random,     &d->keeps_palette,
		                 &d->folds.reverses, &how->is_inverted, &d->folds.keeps_order,
		                 &how->negates };

	if (id == COLOURS)
		return tk_parse_choice(argument, tk_palette_names, &how->palette, err);
	if (id == NARROWEST) {
		how->narrowest_is_percent = tk_ends_with(argument, "%");
		return tk_parse_percent(argument, &how->narrowest, NULL) ||
		       tk_fail(err, 0, "'%s' is neither a number of pixels nor a percentage", argument);
	}
	if (id >= HASH)
		return *switches[id - HASH] = true;
	if (id >= WIDTH)
		return take_number(how, id, argument, err);
	*texts[id - TITLE] = argument;
	return true;
}

static bool holds_ascii(const char *encoding)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

	return !encoding[strspn(encoding, letters)] && strncasecmp(encoding, "UTF", 3) != 0 &&
	       strncasecmp(encoding, "UCS", 3) != 0;
}

static bool settle(struct drawing *d, struct tk_error *err)
{
	struct tk_flame_options *how = &d->how;

	if (!*how->title)
		how->title = d->folds.keeps_order ? "Flame Chart"
		             : how->is_inverted   ? "Icicle Graph"
		                                  : "Flame Graph";
	how->colouring = d->hashes      ? TK_COLOURING_HASH
	                 : d->is_random ? TK_COLOURING_RANDOM
	                                : TK_COLOURING_STEADY;
	how->colours = d->keeps_palette ? &d->colours : NULL;
	how->attributes = &d->attributes;
	if (strcasecmp(how->encoding, "UTF-8") == 0 || strcasecmp(how->encoding, "UTF8") == 0)
		how->encoding = "";
	if (!holds_ascii(how->encoding))
		return tk_fail(err, 0, "--encoding: '%s' is neither UTF-8 nor one that ASCII is a part of",
		               how->encoding);
	if (strpbrk(how->notes, "<>"))
		return tk_fail(err, 0, "--notes: they cannot hold < or >");
	return tk_palette_background(how->palette, d->background, how->background) ||
	       tk_fail(err, 0, "--bgcolors: '%s' is not one of: yellow, blue, green, grey, #rrggbb",
	               d->background);
}

/* The name may hold the arrow of a colour, but not the tab of attributes. */
static const char *separator_in(struct tk_slice line, bool is_colour)
{
	const char *arrow = is_colour ? memrchr(line.at, '>', line.len) : NULL;

	if (!is_colour)
		return memchr(line.at, '\t', line.len);
	return arrow && arrow > line.at && arrow[-1] == '-' ? arrow - 1 : NULL;
}

static bool read_lookup(struct tk_lookup *lookup, const char *name, bool is_colour,
                        struct tk_error *err)
{
	tk_auto(tk_input_close) struct tk_input input = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer block = { 0 };
	struct tk_skipped skipped = { 0 };
	uint64_t number = 0;

	if (!tk_input_open(&input, name, err))
		return false;
	while (tk_stream_take_lines(&input.stream, &block, NULL, NULL)) {
		for (struct tk_slice rest = tk_text_of(tk_buffer_reader(&block)); rest.len;) {
			struct tk_slice line = tk_line_clean(tk_slice_take(&rest, '\n'));
			const char *separator = separator_in(line, is_colour);

			number++;
			if (separator)
				tk_lookup_set(lookup, tk_slice_between(line.at, separator),
				              tk_slice_between(separator + 1 + is_colour, tk_slice_end(line)));
			else if (line.len)
				tk_skipped_add(&skipped, number, line);
		}
	}
	tk_skipped_tell(&skipped, &input.notes);
	return tk_input_settle(
		&input, !tk_stream_failed(&input.stream, err) && (!lookup->failed || tk_fail_memory(err)),
		&(struct tk_reading){ 0 }, err);
}

static int by_text(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool write_palette(const struct tk_lookup *colours, struct tk_readers readers,
                          struct tk_error *err)
{
	tk_auto(tk_file_close) struct tk_file file = { PALETTE_FILE, -1, .readers = readers };
	tk_auto(tk_vec_clear) TK_VEC(const char *) names = { 0 };

	for (uint32_t id = 0; (id = tk_blobs_next(&colours->names, id));) {
		if (colours->failed || !tk_vec_push(&names, tk_blob_at(&colours->names, id)->bytes))
			return tk_fail_memory(err);
	}
	tk_vec_sort(&names, by_text);
	if (!tk_file_open(&file, err))
		return false;
	for (size_t i = 0; i < names.len; i++) {
		if (dprintf(file.fd, "%s->%s\n", names.at[i], tk_lookup_get(colours, names.at[i])) < 0)
			return tk_fail(err, errno, "cannot write " PALETTE_FILE);
	}
	return tk_file_place(&file, false, err);
}

/* *is_unusable tells a file with nothing to draw from one that cannot be had. */
static bool add_file(struct drawing *d, const char *name, bool *is_unusable, struct tk_error *err)
{
	tk_auto(tk_input_close) struct tk_input input = { 0 };

	if (!tk_input_open(&input, name, err))
		return false;
	if (input.content == TK_CONTENT_FOLDED)
		return tk_input_settle(&input, tk_folds_add(&d->folds, &input.stream, &input.notes, err),
		                       &d->reading, err);
	*is_unusable = true;
	tk_fail_content(&input.stream, input.content, "folded stacks", err);
	tk_error_wrap(err, "%s", input.name);
	if (input.content == TK_CONTENT_SCRIPT)
		tk_error_advise(err, "Pipe it in through 'takibi collapse'.");
	else if (input.content)
		tk_error_advise(err, "'takibi report FILE -o flame.svg' draws that.");
	return false;
}

/* `collapse` sums the periods of samples, as stackcollapse-perf.pl does. They are nanoseconds or
 * cycles, and nothing in the text says which. */
static const char *unit_of_counts(const struct tk_fold_tree *tree)
{
	size_t stacks = tree->counts.len - 1;

	return tree->total / (double)stacks < LEAST_MEAN_PERIOD ? "samples" : "events";
}

static void warn_of_counts(const struct drawing *d)
{
	double total = tk_folds_tree(&d->folds)->total;

	if (total < FEW_SAMPLES && strcmp(d->how.count_name, "samples") == 0)
		tk_say("warning: with only %g samples, shares are rough", total);
	if (d->how.total > 0 && d->how.total < total)
		tk_say("warning: --total is less than the sum of the counts, %.15g, and is ignored", total);
}

static int carry_out(struct drawing *d, char **names)
{
	struct tk_error err = { 0 };
	bool is_unusable = false;
	bool ok =
		(!*d->attribute_file || read_lookup(&d->attributes, d->attribute_file, false, &err)) &&
		(!d->keeps_palette || access(PALETTE_FILE, F_OK) != 0 ||
	     read_lookup(&d->colours, PALETTE_FILE, true, &err));

	for (; ok && *names; names++)
		ok = add_file(d, *names, &is_unusable, &err);
	if (ok && !(tk_folds_tree(&d->folds)->total > 0)) {
		is_unusable = true;
		ok = tk_fail(&err, 0, "the counts add up to 0");
	}
	/* Whatever runs flamegraph.pl expects a picture and this status. */
	if (is_unusable) {
		tk_flame_write_message("ERROR: No valid input provided to takibi flamegraph.", &d->how,
		                       stdout);
		return tk_exit_with(&err, TK_EXIT_USAGE);
	}
	if (!d->how.count_name)
		d->how.count_name = unit_of_counts(tk_folds_tree(&d->folds));
	if (ok)
		warn_of_counts(d);
	if (!ok || !tk_flame_write(&d->folds, &d->how, stdout, &err) || !tk_flush_results(&err) ||
	    (d->keeps_palette && !write_palette(&d->colours, d->reading.readers, &err)))
		return tk_exit_with(&err, TK_EXIT_FAILURE);
	return d->reading.was_damaged ? TK_EXIT_FAILURE : TK_EXIT_OK;
}

static int run(struct tk_invocation *call)
{
	tk_auto(drawing_clear) struct drawing d = {
		{ "", "", "", "Verdana", NULL, "Function:", "", .width = 1200, .row = 16, .font_size = 12,
		  .font_width = 0.59, .narrowest = 0.1, .factor = 1 },
		.background = "",
		.attribute_file = "",
	};
	struct tk_option_group groups[] = { { options, take, &d }, { 0 } };

	if (!tk_parse_options(call, groups) || !settle(&d, &call->err))
		return tk_exit_early(call);
	tk_buffer_results();
	return carry_out(&d, *call->words ? call->words : (char *[]){ "-", NULL });
}

const struct tk_command tk_command_flamegraph = {
	"flamegraph",
	"draw folded stacks, in place of flamegraph.pl",
	run,
	usage,
	examples,
	.script = "flamegraph",
	.is_perl_style = true,
};
