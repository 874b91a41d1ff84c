#include "runtime/v8/classes.h"

#include <ctype.h>

#include "base/util.h"

struct token {
	size_t start;
	size_t len;
};

struct bracket {
	uint16_t closer; /* a backquote for the brace of a template */
	size_t name;
	/* A class has begun here, whose body is the next brace. */
	bool awaits_body;
	struct token class_name;
};

struct scanner {
	struct tk_v8_classes *classes;
	const uint16_t *source;
	size_t len;
	size_t at;
	struct token last[2]; /* the latest first */
	TK_VEC(struct bracket) open;
	bool has_failed;
};

void tk_v8_classes_clear(struct tk_v8_classes *classes)
{
	tk_vec_clear(&classes->runs);
	tk_buffer_clear(&classes->names);
}

static uint16_t peek(const struct scanner *s, size_t at)
{
	return at < s->len ? s->source[at] : 0;
}

static bool is_space(uint16_t unit)
{
	return unit <= ' ' || unit == 0xa0 || unit == 0xfeff || unit == 0x2028 || unit == 0x2029;
}

static bool is_in_word(uint16_t unit)
{
	return unit > 127 ? !is_space(unit)
	                  : isalnum(unit) || unit == '_' || unit == '$' || unit == '#';
}

static bool is_word(const struct scanner *s, struct token token)
{
	return token.len && is_in_word(s->source[token.start]);
}

static bool says(const struct scanner *s, struct token token, const char *text)
{
	size_t i = 0;

	while (i < token.len && text[i] && s->source[token.start + i] == (uint8_t)text[i])
		i++;
	return i == token.len && !text[i];
}

/* Whether a slash here would divide. */
static bool follows_value(const struct scanner *s)
{
	static const char *const keywords[] = { "return", "typeof", "case",  "in",        "of",
		                                    "void",   "delete", "throw", "else",      "do",
		                                    "yield",  "await",  "new",   "instanceof" };
	uint16_t end = s->last[0].len ? s->source[s->last[0].start + s->last[0].len - 1] : ';';

	for (size_t i = 0; i < TK_COUNT(keywords); i++) {
		if (says(s, s->last[0], keywords[i]))
			return says(s, s->last[1], ".");
	}
	bool is_step = (end == '+' || end == '-') && s->last[1].start + 1 == s->last[0].start &&
	               s->source[s->last[1].start] == end;
	return is_step || s->last[0].len > 1 || is_in_word(end) || end == ')' || end == ']';
}

static void note_innermost(struct scanner *s)
{
	__auto_type runs = &s->classes->runs;
	size_t name = s->open.at[s->open.len - 1].name;

	if (name != (runs->len ? runs->at[runs->len - 1].name : 0))
		s->has_failed |= !tk_vec_push(runs, (struct tk_v8_class_run){ s->at, name });
}

static void open_bracket(struct scanner *s, uint16_t closer)
{
	struct bracket *outer = &s->open.at[s->open.len - 1];
	struct tk_buffer *names = &s->classes->names;
	struct bracket inner = { closer };

	if (closer == '}' && outer->awaits_body && outer->class_name.len) {
		inner.name = names->len;
		tk_v8_encode(s->source + outer->class_name.start, outer->class_name.len, names);
		tk_buffer_add(names, "", 1);
	}
	outer->awaits_body &= closer != '}';
	s->has_failed |= !tk_vec_push(&s->open, inner);
	note_innermost(s);
}

/* Up to its end, or to the next expression in it. */
static void skip_template(struct scanner *s)
{
	while (s->at < s->len) {
		uint16_t unit = s->source[s->at++];

		if (unit == '`')
			return;
		s->at += unit == '\\';
		if (unit == '$' && peek(s, s->at) == '{') {
			s->at++;
			return open_bracket(s, '`');
		}
	}
}

static void close_bracket(struct scanner *s, uint16_t unit)
{
	uint16_t closer = s->open.at[s->open.len - 1].closer;

	if (unit != (closer == '`' ? '}' : closer)) {
		s->has_failed = true;
		return;
	}
	s->open.len--;
	note_innermost(s);
	if (closer == '`')
		skip_template(s);
}

/* A string or a regular expression. If it does not end on its line, it was neither. */
static void skip_quoted(struct scanner *s, uint16_t quote)
{
	bool is_in_set = false;

	for (size_t at = s->at; at < s->len && s->source[at] != '\n'; at++) {
		uint16_t unit = s->source[at];

		if (unit == '\\')
			at += peek(s, at + 1) == '\r' ? 2 : 1;
		else if (quote == '/' && (unit == '[' || unit == ']'))
			is_in_set = unit == '[';
		else if (unit == quote && !is_in_set) {
			s->at = at + 1;
			return;
		}
	}
	s->has_failed = true;
}

static bool skip_comment(struct scanner *s)
{
	uint16_t first = s->source[s->at];
	uint16_t second = peek(s, s->at + 1);

	if (first == '/' && second == '*') {
		for (s->at += 4; s->at < s->len; s->at++) {
			if (s->source[s->at - 2] == '*' && s->source[s->at - 1] == '/')
				break;
		}
		return true;
	}
	if (!(first == '/' && second == '/') && !(!s->at && first == '#' && second == '!'))
		return false;
	while (s->at < s->len && s->source[s->at] != '\n')
		s->at++;
	return true;
}

/* `class` can also be the name of a property. A class without a name takes that of its variable. */
static void follow_heading(struct scanner *s, struct token token)
{
	struct bracket *bracket = &s->open.at[s->open.len - 1];

	if (says(s, token, "class") && !says(s, s->last[0], ".")) {
		bool is_assigned = says(s, s->last[0], "=") && is_word(s, s->last[1]);

		bracket->awaits_body = true;
		bracket->class_name = is_assigned ? s->last[1] : (struct token){ 0 };
	} else if (bracket->awaits_body && says(s, s->last[0], "class")) {
		bracket->awaits_body = is_word(s, token) || says(s, token, "{");
		if (is_word(s, token) && !says(s, token, "extends"))
			bracket->class_name = token;
	}
}

static void scan_token(struct scanner *s)
{
	struct token token = { s->at };
	uint16_t unit = s->source[s->at++];

	while (is_in_word(unit) && is_in_word(peek(s, s->at)))
		s->at++;
	token.len = s->at - token.start;
	follow_heading(s, token);
	size_t depth = s->open.len;
	if (unit == '(' || unit == '[' || unit == '{')
		open_bracket(s, unit == '(' ? ')' : unit + 2);
	else if (unit == ')' || unit == ']' || unit == '}')
		close_bracket(s, unit);
	else if (unit == '`')
		skip_template(s);
	else if (unit == '"' || unit == '\'' || (unit == '/' && !follows_value(s)))
		skip_quoted(s, unit);
	s->at = TK_MIN(s->at, s->len);
	s->last[1] = s->last[0];
	s->last[0] = (struct token){ token.start, s->at - token.start };
	/* A part of a template that ends with "${" is like any opening brace. */
	if (s->open.len == depth + (unit == '`') && (unit == '`' || unit == '}'))
		s->last[0] = (struct token){ s->at - 1, 1 };
}

void tk_v8_find_classes(struct tk_v8_classes *classes, const uint16_t *source, size_t len)
{
	struct scanner s = { classes, source, len };

	tk_buffer_add(&classes->names, "", 1);
	s.has_failed = !tk_vec_push(&s.open, (struct bracket){ 0 });
	while (!s.has_failed && s.at < len) {
		if (is_space(source[s.at]))
			s.at++;
		else if (!skip_comment(&s))
			scan_token(&s);
	}
	if (s.has_failed || s.open.len != 1 || classes->names.failed)
		tk_v8_classes_clear(classes);
	tk_vec_clear(&s.open);
}

const char *tk_v8_class_at(const struct tk_v8_classes *classes, uint64_t position)
{
	size_t rank = tk_vec_rank(&classes->runs, position);
	size_t name = rank ? classes->runs.at[rank - 1].name : 0;

	return name ? (const char *)classes->names.data + name : NULL;
}
