#include "format/folded_line.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "base/util.h"
#include "format/script_line.h"

#define LEAST_TITLE_WORDS 3
/* A double holds so many exactly. */
#define EXACT_DIGITS 15

/* The length of the sign between thousands that ends the text, if it can be nothing else. */
static size_t grouping_before(struct tk_slice text)
{
	static const char *const signs[] = { "'", "\u00a0", "\u202f", "\u2009", "\u2019" };

	for (size_t i = 0; i < TK_COUNT(signs); i++) {
		if (tk_slice_ends(text, signs[i]))
			return strlen(signs[i]);
	}
	return 0;
}

/* Takes the digits and the signs between them off the end. The other signs become apostrophes. */
static const char *take_number(struct tk_slice *line, char text[static TK_LONGEST_COUNT + 1])
{
	char *start = text + TK_LONGEST_COUNT;

	for (*start = '\0'; line->len && start > text;) {
		char c = line->at[line->len - 1];
		bool is_plain = tk_is_digit(c) || c == '.' || c == ',';
		size_t len = is_plain ? 1 : grouping_before(*line);

		if (!len ||
		    (!tk_is_digit(c) && (line->len == len || !tk_is_digit(line->at[line->len - len - 1]))))
			break;
		*--start = (char)(is_plain ? c : '\'');
		line->len -= len;
	}
	return start;
}

/* Groups have three digits, or in India two before the last. */
static bool is_grouped(const char *text, const char *end, char sign)
{
	size_t len = strspn(text, "0123456789");

	if (len > 3 || *text == '0')
		return false;
	for (text += len; text < end; text += 1 + len) {
		len = strspn(text + 1, "0123456789");
		if (*text != sign || (len != 3 && (len != 2 || text + 1 + len == end)))
			return false;
	}
	return true;
}

static bool read_number(const char *text, struct tk_count *count)
{
	const char *end = text + strlen(text);
	const char *first = strpbrk(text, ".,'");
	const char *point = end;
	double scale = 1;

	*count = (struct tk_count){ 0 };
	if (first &&
	    ((*first == '.' && !strpbrk(first + 1, ".,'")) || !is_grouped(text, end, *first))) {
		while (tk_is_digit(*--point) || !*point)
			continue;
		if (*point == '\'' ||
		    (point != first && (*point == *first || !is_grouped(text, point, *first))))
			return false;
		count->signs = *point == ',' ? TK_COMMA_FRACTION : TK_POINT_FRACTION;
	}
	if (first && first != point && *first != '\'')
		count->signs |= *first == ',' ? TK_COMMA_GROUPS : TK_POINT_GROUPS;
	for (const char *digit = text; digit < end; digit++) {
		count->value = tk_is_digit(*digit) ? count->value * 10 + (*digit - '0') : count->value;
		scale *= digit > point ? 10 : 1;
	}
	count->value /= scale;
	return *text && end[-1] != ',';
}

/* awk, R and spreadsheets write a large count as 1.5e+06. */
static int take_exponent(struct tk_slice *line)
{
	struct tk_slice rest = *line;

	while (rest.len && line->len - rest.len < 2 && tk_is_digit(rest.at[rest.len - 1]))
		rest.len--;
	int exponent =
		(int)tk_script_decimal(tk_slice_between(tk_slice_end(rest), tk_slice_end(*line)));
	bool has_digits = rest.len < line->len;
	if (tk_slice_drop_suffix(&rest, "-"))
		exponent = -exponent;
	else
		tk_slice_drop_suffix(&rest, "+");
	if (!has_digits || !(tk_slice_drop_suffix(&rest, "e") || tk_slice_drop_suffix(&rest, "E")))
		return 0;
	*line = rest;
	return exponent;
}

/* Nearly every line ends so, and this is quick. */
static bool take_plain_count(struct tk_slice *line, struct tk_count *count)
{
	size_t start = line->len;

	while (start && line->len - start < EXACT_DIGITS && tk_is_digit(line->at[start - 1]))
		start--;
	if (start == line->len || start < 2 || line->at[start - 1] != ' ' ||
	    tk_is_space(line->at[start - 2]))
		return false;
	struct tk_slice digits = { line->at + start, line->len - start };
	*count = (struct tk_count){ (double)tk_script_decimal(digits) };
	line->len = start - 1;
	return true;
}

/* CSV has `"STACK",COUNT`, or `"STACK COUNT"` where the whole line was one cell. */
static bool take_any_count(struct tk_slice *line, struct tk_count *count)
{
	struct tk_slice rest = *line;
	char text[TK_LONGEST_COUNT + 1] = "";
	bool is_quoted = tk_slice_drop_suffix(&rest, "\"");
	int exponent = take_exponent(&rest);

	if (!read_number(take_number(&rest, text), count))
		return false;
	if (exponent)
		count->value =
			exponent > 0 ? count->value * pow(10, exponent) : count->value / pow(10, -exponent);
	if (is_quoted && !tk_slice_drop_suffix(&rest, "\"") && !tk_slice_drop_prefix(&rest, "\""))
		return false;
	bool is_cell = tk_slice_ends(rest, "\",") || tk_slice_ends(rest, "\";");
	if (count->value >= 1e40 || !rest.len || !(is_cell || tk_is_space(rest.at[rest.len - 1])))
		return false;
	rest.len--;
	/* A frame can be nothing but a space. */
	*line = tk_slice_ends(rest, "; ") ? rest : tk_slice_trim_end(rest);
	return true;
}

bool tk_take_count(struct tk_slice *line, struct tk_count *count)
{
	return take_plain_count(line, count) || take_any_count(line, count);
}

struct tk_slice tk_unquote_stack(struct tk_slice stack, struct tk_buffer *unquoted)
{
	struct tk_slice rest = stack;

	for (unquoted->len = 0; tk_slice_drop_prefix(&rest, "\"");) {
		const char *quote = rest.len ? memchr(rest.at, '"', rest.len) : NULL;

		if (!quote)
			return stack;
		tk_buffer_add(unquoted, rest.at, (size_t)(quote - rest.at));
		rest = tk_slice_between(quote + 1, tk_slice_end(rest));
		if (tk_slice_starts(rest, "\""))
			tk_buffer_add_string(unquoted, "\"");
		else if (tk_slice_drop_prefix(&rest, ";"))
			tk_buffer_add_string(unquoted, ";");
	}
	return rest.len ? stack : tk_slice_of(tk_buffer_string(unquoted));
}

bool tk_split_source(struct tk_slice name, struct tk_slice *file, uint32_t *line)
{
	bool is_enclosed = tk_slice_drop_suffix(&name, ")");
	const char *start = tk_slice_find(name, is_enclosed ? " (" : " - ");
	const char *end = tk_slice_end(name);

	while (name.len && tk_is_digit(name.at[name.len - 1]))
		name.len--;
	*line = (uint32_t)tk_script_decimal(tk_slice_between(tk_slice_end(name), end));
	if (!start || tk_slice_end(name) == end || !tk_slice_drop_suffix(&name, ":"))
		return false;
	start += is_enclosed ? strlen(" (") : strlen(" - ");
	*file = tk_slice_between(start, tk_slice_end(name));
	return start < tk_slice_end(name) && (memchr(start, '.', file->len) || *start == '<');
}

bool tk_names_entry(struct tk_slice name)
{
	static const char *const whole[] = {
		"_start",   "_dl_start_user", "clone",        "clone3",          "__clone",
		"__clone3", "thread_start",   "start_thread", "[no user stack]", "<module>",
		"<main>",   "{main}",         "(top level)",
	};
	static const char *const starts[] = {
		"__libc_start_", "__GI___clone",      "runtime.goexit", "runtime.main",  "runtime.mstart",
		"ret_from_fork", "secondary_startup", "common_startup", "entry_SYSCALL", "[incomplete: ",
	};

	for (size_t i = 0; i < TK_COUNT(whole); i++) {
		if (tk_slice_is(name, whole[i]))
			return true;
	}
	for (size_t i = 0; i < TK_COUNT(starts); i++) {
		if (tk_slice_starts(name, starts[i]))
			return true;
	}
	return tk_slice_ends(name, "Thread.run") || tk_slice_ends(name, ".main");
}

bool tk_names_code(struct tk_slice name)
{
	const char *hash = name.len ? memchr(name.at, '#', name.len - 1) : NULL;
	struct tk_slice file;
	uint32_t line;

	return tk_names_entry(name) || tk_split_source(name, &file, &line) ||
	       tk_slice_find(name, "::") || tk_slice_find(name, "`") || tk_slice_find(name, "+0x") ||
	       (tk_slice_ends(name, "]") && tk_slice_find(name, "_[")) ||
	       tk_slice_starts(name, "block in ") || tk_slice_starts(name, "(anonymous") ||
	       tk_slice_is(name, "[native]") || (hash && isalpha((unsigned char)hash[1]));
}

bool tk_is_title(struct tk_slice words, double count, struct tk_slice below)
{
	size_t word_count = 1;

	if (!words.len || tk_names_code(words) || !tk_slice_find(below, ";"))
		return false;
	/* The thread of stacks below it. */
	for (struct tk_slice rest = below; rest.len;) {
		struct tk_slice line = tk_slice_take(&rest, '\n');

		if (line.len > words.len && line.at[words.len] == ';' &&
		    memcmp(line.at, words.at, words.len) == 0)
			return false;
	}
	for (size_t i = 1; i < words.len; i++)
		word_count += tk_is_space(words.at[i]) && !tk_is_space(words.at[i - 1]);
	bool is_year = count >= 1990 && count <= 2100 && count == floor(count);
	return word_count >= LEAST_TITLE_WORDS || tk_slice_ends(words, ":") ||
	       tk_slice_ends(words, ",") || (is_year && isupper((unsigned char)*words.at));
}

bool tk_is_word_for_sum(struct tk_slice words)
{
	tk_slice_drop_suffix(&words, ":");
	return (words.len == strlen("total") && strncasecmp(words.at, "total", words.len) == 0) ||
	       (words.len == strlen("sum") && strncasecmp(words.at, "sum", words.len) == 0);
}
