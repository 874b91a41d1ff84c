#include "report/listing.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#define NARROWEST_NAME 24

void tk_listing_begin(struct tk_listing *listing, const struct tk_profile *profile,
                      const struct tk_view *view)
{
	listing->profile = profile;
	listing->lens = tk_lens_of(profile, view);
	listing->whole = listing->whole_weight = 0;
	for (size_t i = view->first_sample; i < listing->lens.view.end_sample; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];

		listing->whole += tk_lens_value(&listing->lens, sample);
		listing->whole_weight += sample->metric == listing->lens.view.metric ? sample->weight : 0;
	}
}

size_t tk_terminal_width(FILE *out)
{
	struct winsize size = { 0 };

	ioctl(fileno(out), TIOCGWINSZ, &size);
	return size.ws_col;
}

struct tk_view tk_listing_view(const struct tk_listing *listing)
{
	struct tk_view view = listing->lens.view;

	view.parts_namesakes = true;
	view.split = view.split ?: TK_SPLIT_NONE;
	return view;
}

double tk_share(uint64_t part, uint64_t whole)
{
	double percent = tk_percent(part, whole);

	return part < whole ? TK_MIN(percent, 99.9) : percent;
}

uint64_t tk_listing_weight(const struct tk_listing *listing, uint64_t value)
{
	return (uint64_t)(((__uint128_t)value * listing->whole_weight + listing->whole / 2) /
	                  (listing->whole ?: 1));
}

struct tk_short_text tk_weight_text(const struct tk_lens *lens, uint64_t weight)
{
	const char *unit = tk_profile_text(lens->profile, tk_lens_metric(lens)->unit);

	if (strcmp(unit, TK_UNIT_TIME) == 0)
		return tk_time_text(weight);
	return (strcmp(unit, TK_UNIT_BYTES) == 0 ? tk_bytes_text : tk_grouped)(weight);
}

int tk_listing_print_amount(const struct tk_listing *listing, uint64_t value)
{
	return fprintf(listing->out, " %5.1f%%  %10s  ", tk_share(value, listing->whole),
	               tk_weight_text(&listing->lens, tk_listing_weight(listing, value)).text);
}

void tk_print_name(FILE *out, size_t width, size_t taken, const char *name)
{
	size_t room = TK_MAX(width, taken + NARROWEST_NAME) - taken;
	size_t len = width ? tk_text_length(name) : 0;

	if (len > room) {
		tk_text_write_prefix(out, name, (room - 1) / 2, TK_ESCAPE_PLAIN);
		fputs("…", out);
		for (; len > room / 2; len--)
			tk_utf8_next(&name);
	}
	tk_text_write(out, name, TK_ESCAPE_PLAIN);
}

void tk_listing_begin_list(const struct tk_listing *listing, const char *key)
{
	fprintf(listing->out, "  \"%s\": [", key);
}

void tk_listing_begin_row(const struct tk_listing *listing, size_t index, const char *name,
                          uint64_t value)
{
	fputs(index ? "},\n    {\"name\": " : "\n    {\"name\": ", listing->out);
	tk_text_write_json(listing->out, name);
	fprintf(listing->out, ", \"weight\": %" PRIu64 ", \"percent\": %.2f",
	        tk_listing_weight(listing, value), tk_percent(value, listing->whole));
}

void tk_listing_add_text(const struct tk_listing *listing, const char *key, const char *text)
{
	fprintf(listing->out, ", \"%s\": ", key);
	tk_text_write_json(listing->out, text);
}

void tk_listing_add_amount(const struct tk_listing *listing, const char *key, uint64_t value)
{
	fprintf(listing->out, ", \"%s_weight\": %" PRIu64 ", \"%s_percent\": %.2f", key,
	        tk_listing_weight(listing, value), key, tk_percent(value, listing->whole));
}

void tk_listing_end_list(const struct tk_listing *listing, size_t count)
{
	fputs(count ? "}\n  ],\n" : "],\n", listing->out);
}
