#include "record/writer.h"

void tk_writer_clear(struct tk_writer *writer)
{
	tk_buffer_clear(&writer->unwritten);
}

/* Readers take a chunk that is cut short for the end of an unfinished recording. */
static bool write_out(struct tk_writer *writer)
{
	struct tk_buffer *bytes = &writer->unwritten;

	if (bytes->failed) {
		errno = ENOMEM;
		return false;
	}
	while (bytes->len) {
		ssize_t written = TEMP_FAILURE_RETRY(write(writer->fd, bytes->data, bytes->len));

		if (written <= 0)
			return false;
		bytes->len -= (size_t)written;
		memmove(bytes->data, bytes->data + written, bytes->len);
	}
	return true;
}

bool tk_writer_flush(struct tk_writer *writer, bool last)
{
	tk_auto(tk_buffer_clear) struct tk_buffer payload = { 0 };

	if (writer->fd < 0)
		return true;
	if (!writer->has_header)
		tk_tkb_add_file_header(&writer->unwritten);
	writer->has_header = true;
	for (bool all = false; !all; payload.len = 0) {
		all = tk_tkb_encode(tk_live_profile_lock(writer->live), &writer->cursor, &payload);
		tk_live_profile_unlock(writer->live);
		if (payload.len || payload.failed || last)
			tk_tkb_add_chunk(&writer->unwritten, &payload, last && all);
	}
	return write_out(writer);
}
