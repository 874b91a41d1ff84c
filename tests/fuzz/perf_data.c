/* A perf.data file, through the unwinder and into text. */
#include "fuzz.h"

#include <sys/mman.h>

#include "perfdata/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto(tk_buffer_clear) struct tk_buffer notes = { 0 };
	tk_auto_fclose FILE *out = fopen("/dev/null", "we");
	tk_auto_close int fd = memfd_create("perf.data", MFD_CLOEXEC);
	/* The real list of the kernel's symbols would take all of the time. */
	struct tk_archive_places places = { .kallsyms = "/dev/null" };
	tk_auto(tk_stream_clear) struct tk_stream stream;
	struct tk_error err;

	tk_stream_of_fd(&stream, fd);
	if (pwrite(fd, data, len, 0) == (ssize_t)len &&
	    tk_import_perf_data(profile, &stream, &places, false, &notes, &err) != TK_READ_FAILED)
		tk_format_script.write(profile, &(struct tk_write_options){ 0 }, out, &err);
	return 0;
}
