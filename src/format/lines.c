#include "format/lines.h"

#include "base/text.h"

void tk_skipped_add(struct tk_skipped *skipped, uint64_t number, struct tk_slice line)
{
	size_t room = sizeof(skipped->first) - sizeof("...");

	if (skipped->count++)
		return;
	line = tk_slice_trim(line);
	skipped->first_number = number;
	snprintf(skipped->first, sizeof(skipped->first), "%.*s%s", (int)TK_MIN(line.len, room), line.at,
	         line.len > room ? "..." : "");
}

void tk_skipped_tell(const struct tk_skipped *skipped, struct tk_buffer *notes)
{
	if (skipped->count)
		tk_buffer_printf(notes, "skipped %s %s line %s: '%s'\n", tk_grouped(skipped->count).text,
		                 skipped->count == 1 ? "line that makes no sense here,"
		                                     : "lines that make no sense here; the first is",
		                 tk_grouped(skipped->first_number).text, skipped->first);
}

bool tk_fail_too_deep(struct tk_error *err)
{
	return tk_fail(err, 0, "a stack has more than %s frames, which is takibi's limit",
	               tk_grouped(TK_DEEPEST_STACK).text);
}
