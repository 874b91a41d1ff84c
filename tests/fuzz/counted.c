/* The stacks of bpftrace, bcc and DTrace. */
#include "fuzz.h"

#include "format/text_read.h"
#include "given.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto(tk_stream_clear) struct tk_stream text;
	struct tk_read_options options = { 0 };
	struct tk_error err;

	tk_stream_of_bytes(&text, tk_reader_of(data, len));
	if (tk_counted_stacks_read(profile, &text, &options, &err))
		write_given(profile, len);
	tk_buffer_clear(&options.notes);
	return 0;
}
