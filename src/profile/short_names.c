#include "profile/short_names.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"
#include "base/util.h"

#define ELLIPSIS "…"
/* Each round unfolds one more place in the names that still read alike. */
#define MOST_ROUNDS 12
#define DEEPEST 128

struct name {
	uint64_t key;   /* its short form, by which alike ones are sorted together */
	uint32_t index; /* among the caller's */
	uint32_t plain; /* with the library's own spellings replaced */
	uint32_t place_count;
	uint32_t places[MOST_ROUNDS]; /* offsets in that, whose arguments are shown */
};

typedef TK_VEC(struct name) name_list;

/* What programmers write for what the compiler spells out. */
static void add_plain(struct tk_buffer *out, const char *text)
{
	static const char *const spellings[][2] = {
		{ "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
		  "std::string" },
		{ "std::__1::basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >",
		  "std::string" },
		{ "std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string" },
		{ "std::basic_string_view<char, std::char_traits<char> >", "std::string_view" },
		{ "std::__cxx11::", "std::" },
		{ "std::__1::", "std::" },
		{ "[abi:cxx11]", "" },
		{ " >", ">" },
	};

	while (*text) {
		size_t len = strcspn(text, "s[ ");
		size_t i = 0;

		tk_buffer_add(out, text, len);
		text += len;
		while (i < TK_COUNT(spellings) &&
		       (*text != *spellings[i][0] || !tk_starts_with(text, spellings[i][0])))
			i++;
		len = i < TK_COUNT(spellings) ? strlen(spellings[i][0]) : !!*text;
		if (i < TK_COUNT(spellings))
			tk_buffer_add_string(out, spellings[i][1]);
		else
			tk_buffer_add(out, text, len);
		text += len;
	}
}

/* The length of C++'s `operator<` and its like, whose brackets are no brackets; or of an arrow. */
static size_t operator_len(const char *at)
{
	if (at[0] == '-' && at[1] == '>')
		return 2;
	if (*at != 'o' || !tk_starts_with(at, "operator"))
		return 0;
	return strlen("operator") + strspn(at + strlen("operator"), "<>=-");
}

/* Rust's `<T as Trait>::f` and `slice::<impl T>::f` start otherwise, as does Python's `<module>`.
 */
static bool opens_arguments(const char *text, const char *at)
{
	if (at == text)
		return false;
	if (*at == '[')
		return tk_starts_with(at, "[go.shape.");
	return *at == '<' && (isalnum((unsigned char)at[-1]) || strchr("_)]", at[-1]) ||
	                      (at[-1] == ':' && !tk_starts_with(at, "<impl ")) ||
	                      (at[-1] == ' ' && at - text > 1 && at[-2] == '<'));
}

/* The comma or the bracket that ends the argument at `at`, or NULL if the brackets do not match. */
static const char *argument_end(const char *at)
{
	for (size_t depth = 0; *at; at += operator_len(at) ?: 1) {
		if (strchr("<([{", *at))
			depth++;
		else if (strchr(">)]}", *at) ? !depth-- : *at == ',' && !depth)
			return at;
	}
	return NULL;
}

static bool is_shown(const struct name *name, size_t start, size_t end)
{
	for (size_t i = 0; i < name->place_count; i++) {
		if (name->places[i] >= start && name->places[i] <= end)
			return true;
	}
	return false;
}

static void add_folded(struct tk_buffer *out, const struct name *name, const char *text)
{
	const char *ends[DEEPEST]; /* of the shown arguments that we are in */
	size_t depth = 0;

	for (const char *at = text; *at;) {
		bool goes_on = depth && at == ends[depth - 1];

		depth -= goes_on;
		if (goes_on ? *at != ',' : !opens_arguments(text, at) || depth == DEEPEST) {
			size_t len = operator_len(at) ?: 1;

			tk_buffer_add(out, at, len);
			at += len;
			continue;
		}
		/* Fold arguments up to the next that is shown, or to the closing bracket. */
		const char *end = argument_end(at + 1);
		const char *last = at;
		while (end && *last != '>' && *last != ']' &&
		       !is_shown(name, (size_t)(last + 1 - text), (size_t)(end - text))) {
			last = end;
			end = *last == ',' ? argument_end(last + 1) : last;
		}
		if (!end) {
			tk_buffer_add_string(out, at);
			return;
		}
		if (last != at)
			tk_buffer_printf(out, "%c%s" ELLIPSIS, *at, *at == ',' ? " " : "");
		tk_buffer_add(out, last, 1);
		if (last != end)
			ends[depth++] = end;
		at = last + 1;
	}
}

static uint32_t take(struct tk_strings *texts, struct tk_buffer *text)
{
	uint32_t id = tk_strings_intern(texts, tk_buffer_string(text), text->len);

	text->len = 0;
	return id;
}

/* Has the names show the first place at which they are not all the same. False if there is none. */
static bool unfold(const struct tk_strings *texts, struct name *alike, size_t count)
{
	const char *first = tk_strings_get(texts, alike->plain);
	size_t common = SIZE_MAX;

	for (size_t i = 1; i < count; i++) {
		const char *other = tk_strings_get(texts, alike[i].plain);
		size_t len = 0;

		while (len < common && first[len] && first[len] == other[len])
			len++;
		if (first[len] != other[len])
			common = len;
	}
	for (size_t i = 0; i < count; i++) {
		if (common == SIZE_MAX || alike[i].place_count == MOST_ROUNDS)
			return false;
		alike[i].places[alike[i].place_count++] = (uint32_t)common;
	}
	return true;
}

/* Settles the names that now read like no other, and keeps the rest for another round. */
static bool fold_round(struct tk_strings *texts, name_list *pending, uint32_t *names,
                       struct tk_buffer *text)
{
	size_t kept = 0;

	for (size_t i = 0; i < pending->len; i++) {
		add_folded(text, &pending->at[i], tk_strings_get(texts, pending->at[i].plain));
		pending->at[i].key = take(texts, text);
	}
	if (!tk_vec_sort_by_key(pending))
		return false;
	for (size_t first = 0, end = 0; first < pending->len; first = end) {
		struct name *alike = &pending->at[first];

		while (end < pending->len && pending->at[end].key == alike->key)
			end++;
		if (end - first == 1) {
			names[alike->index] = (uint32_t)alike->key ?: names[alike->index];
		} else if (unfold(texts, alike, end - first)) {
			memmove(&pending->at[kept], alike, (end - first) * sizeof(*alike));
			kept += end - first;
		}
	}
	pending->len = kept;
	return true;
}

bool tk_shorten_names(struct tk_strings *texts, uint32_t *names, size_t count)
{
	tk_auto(tk_vec_clear) name_list pending = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	bool ok = tk_vec_reserve(&pending, count);

	for (uint32_t i = 0; ok && i < count; i++) {
		add_plain(&text, tk_strings_get(texts, names[i]));
		pending.at[pending.len++] = (struct name){ .index = i, .plain = take(texts, &text) };
	}
	while (ok && pending.len)
		ok = fold_round(texts, &pending, names, &text);
	return ok && !text.failed;
}
