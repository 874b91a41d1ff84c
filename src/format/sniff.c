#include "format/sniff.h"

#include "format/counted_line.h"
#include "format/folds.h"
#include "format/format.h"
#include "format/script_scan.h"

#define SNIFFED_BINARY_SIZE (4 * TK_KIB)
#define MOST_LINES_A_STACK 20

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

/* Other profilers' reports have lines that end in numbers too, and could pass for stacks. */
static const struct report {
	const char *start; /* of one of its first lines */
	const char *name;
	const char *advice;
} reports[] = {
	{ "# Overhead", "the output of perf report", "Give the perf.data file." },
	{ "# Children", "the output of perf report", "Give the perf.data file." },
	{ "Performance counter stats", "the output of perf stat", "That has no stacks." },
	{ "heap profile: ", "a heap profile as text", "Fetch it without debug=1, as pprof." },
	{ "goroutine profile: total", "a Go profile as text", "Fetch it without debug=1, as pprof." },
	{ "threadcreate profile: ", "a Go profile as text", "Fetch it without debug=1, as pprof." },
	{ "cycles/second=", "a Go profile as text", "Fetch it without debug=1, as pprof." },
	{ "# callgrind format", "a Callgrind profile", "That has no stacks. KCachegrind opens it." },
	{ "events: ", "a Callgrind profile", "That has no stacks. KCachegrind opens it." },
	{ "COST CENTRE", "a GHC profile", "Write it with +RTS -pj, and export that from speedscope." },
	{ "Analysis of sampling ", "the output of macOS's sample",
	  "Fold it with FlameGraph's stackcollapse-sample.awk." },
	{ "Call graph:", "the output of macOS's sample",
	  "Fold it with FlameGraph's stackcollapse-sample.awk." },
	{ "[{\"", "a trace in Chrome's format", "Open it in speedscope, and export it from there." },
	{ "Flat profile:", "the output of gprof", "That has no stacks." },
	{ "Full thread dump ", "a JVM's thread dump", "Fold it with stackcollapse-jstack.pl." },
	{ "Tracing blocked time ", "bcc's stacks with their wakers", "Have it fold them, with -f." },
	{ "\x04\x08{", "Stackprof's dump", "'stackprof --json FILE' converts it." },
};

static const struct report *report_in(struct tk_slice head)
{
	head.len = TK_MIN(head.len, SNIFFED_BINARY_SIZE);
	while (head.len) {
		struct tk_slice line = tk_slice_trim(tk_slice_take(&head, '\n'));

		for (size_t i = 0; i < TK_COUNT(reports); i++) {
			if (tk_slice_starts(line, reports[i].start) &&
			    (*line.at < ' ' || !memchr(line.at, ';', line.len)))
				return &reports[i];
		}
	}
	return NULL;
}

static struct tk_slice without_blanks(struct tk_slice text)
{
	while (text.len && (tk_is_space(*text.at) || *text.at == '\n'))
		text = tk_slice_between(text.at + 1, tk_slice_end(text));
	return text;
}

/* Whether the text starts with these two characters, whatever blanks lie around them. */
static bool opens_with(struct tk_slice text, const char *first, const char *second)
{
	text = without_blanks(text);
	return tk_slice_drop_prefix(&text, first) && tk_slice_starts(without_blanks(text), second);
}

static bool is_document(struct tk_slice head)
{
	head = without_blanks(head);
	return tk_slice_starts(head, "<?xml") || tk_slice_starts(head, "<svg") ||
	       tk_slice_starts(head, "<!") || tk_slice_starts(head, "<html") ||
	       opens_with(head, "[", "{") || report_in(head);
}

/* Any text has some lines that end in a number, or that look like one of perf's. So a format must
 * account for a good part of them. The less its lines say, the greater that part.
 */
static enum tk_content sniff_text(struct tk_slice head)
{
	struct tk_script_layout script = tk_script_layout_of(head);
	size_t stacks = 0;
	size_t doubtful = 0;
	size_t count = 0;

	if (is_document(head))
		return TK_CONTENT_OTHER;
	if (tk_counted_style_of(head))
		return TK_CONTENT_COUNTED;
	while (head.len && count < TK_SNIFFED_LINES) {
		struct tk_slice line = tk_line_clean(tk_slice_take(&head, '\n'));
		struct tk_count number;

		if (!line.len || tk_folds_is_comment(line))
			continue;
		count++;
		if (!tk_take_count(&line, &number))
			continue;
		if (memchr(line.at, ';', line.len) && !tk_slice_find(line, "; "))
			stacks++;
		else if (line.len && !tk_is_digit(*line.at) && !tk_is_space(*line.at))
			doubtful++;
	}
	bool is_folded =
		count && (stacks * MOST_LINES_A_STACK >= count || (stacks + doubtful) * 3 >= count * 2);
	size_t least = script.rank == TK_HEADING_TIMED ? (count + 7) / 8
	               : script.has_frame_lines        ? (count + 2) / 3
	                                               : count - count / 10;
	/* What perf prints can end in a number too, but hardly has semicolons before that. */
	if (script.lines && script.lines >= least && script.lines >= 2 * stacks + doubtful)
		return TK_CONTENT_SCRIPT;
	return is_folded ? TK_CONTENT_FOLDED : TK_CONTENT_OTHER;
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
	if (opens_with(head, "{", "\""))
		return TK_CONTENT_JSON;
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
	static const char *const names[TK_CONTENT_COUNT] = {
		[TK_CONTENT_PERF_DATA] = "a perf.data file",
		[TK_CONTENT_SCRIPT] = "perf script text",
		[TK_CONTENT_FOLDED] = "folded stacks",
		[TK_CONTENT_COUNTED] = "the stacks of bpftrace, bcc or DTrace",
		[TK_CONTENT_JSON] = "JSON",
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
	const struct report *report = kind ? NULL : report_in(tk_text_of(head));
	if (report)
		return tk_fail(err, 0, "not %s: it looks like %s\n%s", wanted, report->name,
		               report->advice);
	if (!kind && tk_format_of_bytes(head))
		return tk_fail(err, 0, "not %s: it looks like a profile in the format %s", wanted,
		               tk_format_of_bytes(head)->name);
	if (!kind && is_text)
		return fail_text(tk_text_of(head), wanted, err);
	return tk_fail(err, 0, "not %s: it looks like %s", wanted,
	               kind ?: "binary data, or UTF-16 without a byte order mark");
}
