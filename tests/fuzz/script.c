/* perf script text, folded and as a profile, and that profile as text again. */
#include "fuzz.h"

#include "format/sniff.h"
#include "format/text_read.h"
#include "standins/collapse.h"

static void collapse(struct tk_reader bytes, FILE *out)
{
	bool all = bytes.len % 2;
	struct tk_collapse_options options = { all, bytes.len % 3, all, all, all, all, .workers = 1 };
	tk_auto(tk_collapse_free_local) struct tk_collapse *collapse = tk_collapse_new(&options);
	tk_auto(tk_buffer_clear) struct tk_buffer notes = { 0 };
	tk_auto(tk_stream_clear) struct tk_stream text;
	struct tk_error err;

	tk_stream_of_bytes(&text, bytes);
	tk_fail_content(&text, tk_sniff(&text), "wanted", &err);
	if (tk_collapse_add(collapse, &text, &notes, &err))
		tk_collapse_write(collapse, out, &notes, &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto_fclose FILE *out = fopen("/dev/null", "we");
	tk_auto(tk_stream_clear) struct tk_stream text;
	struct tk_read_options options = { 0 };
	struct tk_error err;

	collapse(tk_reader_of(data, len), out);
	tk_stream_of_bytes(&text, tk_reader_of(data, len));
	if (tk_script_read(profile, &text, &options, &err))
		tk_format_script.write(profile, &(struct tk_write_options){ .view.lines = true }, out,
		                       &err);
	tk_buffer_clear(&options.notes);
	return 0;
}
