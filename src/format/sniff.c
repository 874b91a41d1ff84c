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

/* Markup and reports have lines that end in numbers too. */
static const char *kind_of_text(struct tk_slice head)
{
	struct tk_slice start = { head.at, TK_MIN(head.len, SNIFFED_BINARY_SIZE) };
	struct tk_slice first = tk_slice_trim(tk_slice_take(&head, '\n'));

	if (tk_slice_starts(first, "<?xml") || tk_slice_starts(first, "<svg"))
		return tk_slice_find(start, "<svg") ? "an SVG picture" : "XML";
	if (tk_slice_starts(first, "<!") || tk_slice_starts(first, "<html"))
		return "a web page";
	if (tk_slice_starts(first, "{\"") || tk_slice_starts(first, "[{") || tk_slice_is(first, "{") ||
	    tk_slice_is(first, "["))
		return "JSON";
	if (tk_slice_find(start, "\n# Overhead") || tk_slice_find(start, "\n# Children"))
		return "the output of perf report, which has no samples in it";
	return tk_slice_find(start, "Performance counter stats") ? "the output of perf stat" : NULL;
}

static enum tk_content sniff_text(struct tk_slice head)
{
	size_t script = tk_script_layout_of(head).lines;
	size_t folded = 0;

	if (kind_of_text(head))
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

static const char *kind_of_binary(struct tk_reader bytes)
{
	static const char *const magics[][2] = {
		{ "\177ELF", "a program or a library" },
		{ "PK\3\4", "a zip archive; unpack it first" },
		{ "\3757zXZ", "xz data; pipe it in through xzcat" },
		{ "BZh", "bzip2 data; pipe it in through bzcat" },
		{ "\x1f\x8b", "gzip data inside other packed data; unpack it once" },
		{ "\x89PNG", "a PNG picture" },
		{ "FLR", "a Java flight recording" },
	};
	const struct tk_format *format = tk_format_of_bytes(bytes);

	if (format)
		return format == &tk_format_tkb ? "a takibi recording" : "a pprof profile";
	for (size_t i = 0; i < TK_COUNT(magics); i++) {
		if (tk_slice_starts(tk_text_of(bytes), magics[i][0]))
			return magics[i][1];
	}
	if (bytes.len > 262 && memcmp(bytes.data + 257, "ustar", 5) == 0)
		return "a tar archive; unpack it first";
	return is_binary(tk_text_of(bytes)) ? "binary data" : NULL;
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
	const char *kind = names[content] ?: kind_of_binary(head) ?: kind_of_text(tk_text_of(head));

	if (!kind && head.len >= TK_LONGEST_TEXT)
		return tk_fail_too_long(err);
	if (tk_stream_failed(stream, err))
		return false;
	if (!head.len)
		return tk_fail(err, 0, "the file is empty");
	return kind ? tk_fail(err, 0, "not %s: it looks like %s", wanted, kind)
	            : fail_text(tk_text_of(head), wanted, err);
}
