/* A JFR file. */
#include "fuzz.h"

#include "format/jfr_read.h"
#include "given.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	struct tk_error err;

	/* A change of length spoils a chunk, so the last byte chooses the output. */
	if (tk_jfr_read(profile, tk_reader_of(data, len), &err) != TK_READ_FAILED)
		write_given(profile, data[len - 1]);
	return 0;
}
