/* A recording, as a whole file and as one chunk with checksums that fit, into every output. */
#include "fuzz.h"

#include "format/tkb.h"
#include "profile/quality.h"
#include "profile/ranking.h"

static void report(struct tk_reader bytes)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto(tk_quality_clear) struct tk_quality quality = { 0 };
	tk_auto(tk_ranking_clear) struct tk_ranking ranking = { 0 };
	tk_auto_fclose FILE *out = fopen("/dev/null", "we");
	struct tk_write_options options = { .view = { bytes.len % 3, bytes.len / 3 % 3, true, true,
		                                          true, true } };
	struct tk_error err;

	if (tk_format_read(profile, bytes, &err) == TK_READ_FAILED)
		return;
	tk_profile_name_the_rest(profile);
	tk_quality_measure(&quality, profile, &err);
	tk_ranking_build(&ranking, profile, &options.view, &err);
	tk_format_folded.write(profile, &options, out, &err);
	tk_format_svg.write(profile, &options, out, &err);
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
