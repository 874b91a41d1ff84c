/* Folded stacks, packed and encoded in any way, as a picture, a comparison and a profile. */
#include "fuzz.h"

#include "format/sniff.h"
#include "format/text_read.h"
#include "standins/flame.h"

static void draw(struct tk_reader bytes, FILE *out)
{
	size_t n = bytes.len;
	tk_auto(tk_folds_clear) struct tk_folds folds = { .reverses = n % 2, n % 3 == 0, n % 5 == 0 };
	tk_auto(tk_lookup_clear) struct tk_lookup attributes = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer notes = { 0 };
	tk_auto(tk_stream_clear) struct tk_stream text;
	struct tk_flame_options options = {
		"",
		"",
		"",
		"",
		"",
		"",
		n % 7 ? "" : "ASCII",
		{ "", "" },
		1200,
		16,
		12,
		0.59,
		0.1,
		.factor = 1,
		.palette = n % 15,
		.colouring = n / 15 % 2,
		.attributes = &attributes,
	};
	struct tk_error err;

	tk_stream_of_bytes(&text, bytes);
	tk_sniff(&text);
	tk_lookup_set(&attributes, tk_slice_of("a"), tk_text_of(bytes));
	if (!tk_folds_add(&folds, &text, &notes, &err) || !(tk_folds_tree(&folds)->total > 0))
		return;
	tk_flame_write(&folds, &options, out, &err);
	tk_folds_write_comparison(tk_folds_tree(&folds), true, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto_fclose FILE *out = fopen("/dev/null", "we");
	tk_auto(tk_stream_clear) struct tk_stream text;
	struct tk_read_options options = { 0 };
	struct tk_error err;

	draw(tk_reader_of(data, len), out);
	tk_stream_of_bytes(&text, tk_reader_of(data, len));
	if (tk_folded_read(profile, &text, &options, &err))
		tk_format_svg.write(profile, &(struct tk_write_options){ 0 }, out, &err);
	tk_buffer_clear(&options.notes);
	return 0;
}
