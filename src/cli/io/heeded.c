#include "cli/io/heeded.h"

unsigned tk_format_heeds(const struct tk_format *format)
{
	static const struct {
		const struct tk_format *format;
		unsigned heeds;
	} formats[] = {
		{ &tk_format_tkb, 0 },
		{ &tk_format_folded, TK_HEEDS_TREE },
		{ &tk_format_svg, TK_HEEDS_TREE | TK_HEEDS_TITLE },
		{ &tk_format_html,
		  (TK_HEEDS_TREE & ~TK_HEEDS_ANNOTATE) | TK_HEEDS_TITLE | TK_HEEDS_SOURCES },
		{ &tk_format_markdown, TK_HEEDS_TREE | TK_HEEDS_TITLE },
		{ &tk_format_pprof, TK_HEEDS_CHOICE | TK_HEEDS_TITLE },
		{ &tk_format_script, TK_HEEDS_CHOICE | TK_HEEDS_LINES },
		{ &tk_format_firefox, TK_HEEDS_CHOICE | TK_HEEDS_TITLE | TK_HEEDS_WEIGHT },
		{ &tk_format_speedscope, TK_HEEDS_CHOICE | TK_HEEDS_TITLE | TK_HEEDS_WEIGHT },
	};

	for (size_t i = 0; i < TK_COUNT(formats); i++) {
		if (formats[i].format == format)
			return formats[i].heeds;
	}
	return TK_HEEDS_CHOICE;
}

bool tk_check_heeded(unsigned given, unsigned heeded, const char *what, struct tk_error *err)
{
	/* In the order of enum tk_heeded: each option, and what it is for. */
	static const char *const options[][2] = {
		{ "--by", "functions, stacks, trees, pictures and folded stacks" },
		{ "--by", "functions, stacks, trees, pictures and folded stacks" },
		{ "--by", "functions, stacks, trees, pictures and folded stacks" },
		{ "--frames", "whatever shows frames, but for a recording" },
		{ "--kind", "whatever shows frames, but for a recording" },
		{ "--mine", "whatever shows frames, but for a recording" },
		{ "--weight", "whatever has one count" },
		{ "--annotate", "functions, stacks, trees, pictures and folded stacks" },
		{ "--lines", "functions, stacks, trees, pictures and folded stacks" },
		{ "--title", "pictures, pages and Markdown" },
		{ "--source-dir or --no-source", "--source, --asm and a page" },
		{ "--limit", "the summary and --list" },
		{ "--sort", "the table of functions" },
		{ "--depth", "--tree and --callers" },
		{ "--min-percent", "--tree and --callers" },
		{ "--inverted", "--tree" },
	};
	unsigned unheeded = given & ~heeded;

	if (!unheeded)
		return true;
	const char *const *option = options[__builtin_ctz(unheeded)];
	return tk_fail(err, 0, "%s does not apply to %s\nIt is for %s.", option[0], what, option[1]);
}
