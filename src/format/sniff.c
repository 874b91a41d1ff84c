#include "format/sniff.h"

#include "format/folds.h"
#include "format/format.h"
#include "format/script_scan.h"

#define SNIFFED_BINARY_SIZE (4 * TK_KIB)

static bool is_binary(struct tk_slice head)
{
	size_t len = TK_MIN(head.len, SNIFFED_BINARY_SIZE);
	size_t controls = 0;

	for (size_t i = 0; i < len; i++)
		controls += (uint8_t)head.at[i] < ' ' && !strchr("\t\n\r\x1b", head.at[i] ?: 1);
	return controls > 2 + len / 50;
}

/* A protobuf message starts with the tag of one of its fields. */
static bool may_be_protobuf(struct tk_slice head)
{
	uint8_t tag = (uint8_t)*head.at;

	return tag >= 8 && tag < 0x80 && !(tag & 5);
}

/* Markup, JSON and perf's reports have lines that end in numbers too, and would pass for stacks. */
static bool is_document(struct tk_slice head)
{
	struct tk_slice start = { head.at, TK_MIN(head.len, SNIFFED_BINARY_SIZE) };
	struct tk_slice first = tk_slice_trim(tk_slice_take(&head, '\n'));

	return tk_slice_starts(first, "<?xml") || tk_slice_starts(first, "<svg") ||
	       tk_slice_starts(first, "<!") || tk_slice_starts(first, "<html") ||
	       tk_slice_starts(first, "{\"") || tk_slice_starts(first, "[{") ||
	       tk_slice_is(first, "{") || tk_slice_is(first, "[") ||
	       tk_slice_find(start, "\n# Overhead") || tk_slice_find(start, "\n# Children") ||
	       tk_slice_find(start, "Performance counter stats");
}

static enum tk_content sniff_text(struct tk_slice head)
{
	size_t script = tk_script_layout_of(head).lines;
	size_t folded = 0;

	if (is_document(head))
		return TK_CONTENT_OTHER;
	for (size_t count = 0; head.len && count < TK_SNIFFED_LINES;) {
		struct tk_slice line = tk_line_clean(tk_slice_take(&head, '\n'));
		double number;

		if (!line.len || tk_folds_is_comment(line))
			continue;
		count++;
		/* What perf prints can end in a number too, but hardly has semicolons before that. */
		if (tk_folds_take_count(&line, &number))
			folded += memchr(line.at, ';', line.len) ? 2 : 1;
	}
	if (!script && !folded)
		return TK_CONTENT_OTHER;
	return script >= folded ? TK_CONTENT_SCRIPT : TK_CONTENT_FOLDED;
}

enum tk_content tk_sniff(struct tk_stream *stream)
{
	tk_stream_unpack(stream);
	struct tk_slice head = tk_text_of(tk_stream_peek(stream, 8));
	if (tk_slice_starts(head, "PERFILE2") || tk_slice_starts(head, "2ELIFREP") ||
	    tk_slice_starts(head, "PERFFILE"))
		return TK_CONTENT_PERF_DATA;
	if (tk_format_of_bytes(tk_stream_peek(stream, SNIFFED_BINARY_SIZE)))
		return TK_CONTENT_BINARY;
	tk_stream_decode(stream);
	head = tk_text_of(tk_stream_peek(stream, TK_SNIFFED_SIZE));
	if (is_binary(head))
		return may_be_protobuf(head) ? TK_CONTENT_BINARY : TK_CONTENT_OTHER;
	/* The first line of a very deep stack has its count further on. */
	for (size_t len = head.len; len >= TK_SNIFFED_SIZE && len <= TK_LONGEST_TEXT &&
	                            head.len >= len && !memchr(head.at, '\n', head.len);)
		head = tk_text_of(tk_stream_peek(stream, len *= 2));
	return sniff_text(head);
}

static bool fail_text(struct tk_slice head, const char *wanted, struct tk_error *err)
{
	struct tk_skipped skipped = { 0 };
	bool has_header = tk_slice_find(head, "# ========");

	while (head.len && !skipped.count) {
		struct tk_slice line = tk_line_clean(tk_slice_take(&head, '\n'));

		if (line.len && *line.at != '#')
			tk_skipped_add(&skipped, 0, line);
	}
	if (skipped.count)
		return tk_fail(err, 0, "not %s: it looks like other text, and starts with '%s'", wanted,
		               skipped.first);
	return tk_fail(err, 0, "not %s: it looks like %s", wanted,
	               has_header ? "the header of perf script, without any sample"
	                          : "nothing but blank lines and comments");
}

bool tk_fail_content(struct tk_stream *stream, enum tk_content content, const char *wanted,
                     struct tk_error *err)
{
	static const char *const names[] = {
		[TK_CONTENT_PERF_DATA] = "a perf.data file",
		[TK_CONTENT_SCRIPT] = "perf script text",
		[TK_CONTENT_FOLDED] = "folded stacks",
	};
	struct tk_reader head = tk_stream_peek(stream, TK_SNIFFED_SIZE);
	const char *kind = names[content];
	bool is_text = content != TK_CONTENT_BINARY && !is_binary(tk_text_of(head));

	if (!kind && is_text && head.len >= TK_LONGEST_TEXT)
		return tk_fail_too_long(err);
	if (tk_stream_failed(stream, err))
		return false;
	if (!head.len)
		return tk_fail(err, 0, "the file is empty");
	if (!kind && is_text)
		return fail_text(tk_text_of(head), wanted, err);
	return tk_fail(err, 0, "not %s: it looks like %s", wanted,
	               kind ?: "binary data, or UTF-16 without a byte order mark");
}
