/* A recording or a pprof profile, as a whole file and as one chunk with checksums that fit, into
 * every output. */
#include "fuzz.h"

#include "format/read.h"
#include "format/tkb.h"
#include "profile/describe.h"
#include "profile/filter.h"
#include "profile/merge.h"
#include "profile/metrics.h"
#include "profile/quality.h"
#include "profile/ranking.h"
#include "report/lists.h"

static void list(const struct tk_profile *profile, const struct tk_view *view, FILE *out,
                 size_t seed)
{
	tk_lister *const lists[] = { tk_list_memory,  tk_list_own_lines, tk_list_packages,
		                         tk_list_threads, tk_list_labels,    tk_list_markers,
		                         tk_list_stacks,  tk_list_tree,      tk_list_callers,
		                         tk_list_source,  tk_list_asm };
	struct tk_listing listing = { .is_inverted = seed % 5 == 0,
		                          .least_percent = 5,
		                          .limit = 9,
		                          .as_json = seed % 7 < 3,
		                          .out = out,
		                          .width = 60 };

	tk_listing_begin(&listing, profile, view);
	lists[seed % TK_COUNT(lists)](&listing, NULL);
}

static void report(struct tk_reader bytes)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto(tk_quality_clear) struct tk_quality quality = { 0 };
	tk_auto(tk_ranking_clear) struct tk_ranking ranking = { 0 };
	tk_auto_fclose FILE *out = fopen("/dev/null", "we");
	struct tk_write_options options = { .view = { .split = bytes.len % 5,
		                                          .measure = bytes.len / 3 % 3,
		                                          .frames = bytes.len % 4,
		                                          .by_container = true,
		                                          .by_state = true,
		                                          .annotate = true,
		                                          .lines = true } };
	const struct tk_format *formats[] = { &tk_format_folded,     &tk_format_svg,
		                                  &tk_format_html,       &tk_format_firefox,
		                                  &tk_format_speedscope, &tk_format_pprof };
	tk_auto(tk_profile_free_local) struct tk_profile *merged = tk_profile_new();
	struct tk_error err;

	if (tk_format_read(profile, bytes, &err) == TK_READ_FAILED)
		return;
	tk_profile_name_the_rest(profile);
	tk_profile_describe(profile, NULL);
	tk_quality_measure(&quality, profile, tk_profile_default_metric(profile), &err);
	tk_ranking_build(&ranking, profile, &options.view, &err);
	for (size_t i = 0; i < TK_COUNT(formats); i++)
		formats[i]->write(profile, &options, out, &err);
	list(profile, &options.view, out, bytes.len);
	if (tk_profile_merge(merged, profile, &err))
		tk_profile_filter(merged, &(struct tk_filter){ .from_ns = bytes.len }, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };

	report(tk_reader_of(data, len));
	tk_tkb_add_file_header(&file);
	tk_tkb_add_chunk(&file, &(struct tk_buffer){ (uint8_t *)data, len }, true);
	report(tk_buffer_reader(&file));
	return 0;
}
