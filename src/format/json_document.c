#include "format/json_document.h"

#include <limits.h>
#include <math.h>

#include "base/text.h"
#include "base/util.h"

#define LONGEST_NUMBER 63
/* A double holds so many digits exactly. */
#define EXACT_DIGITS 15
#define QUOTED_BYTES 30

static bool is_blank(char c)
{
	return tk_is_space(c) || c == '\n';
}

static bool is_of_number(char c)
{
	return tk_is_digit(c) || c == '.' || c == '-' || c == '+' || c == 'e' || c == 'E';
}

#if TK_HAVE_JSON
#include <json.h>

/* The text that json-c gets. In it, each array of numbers is "[OFFSET]". */
struct outline {
	struct tk_buffer text;
	size_t objects;
	size_t values;
};

/* The end of the array that opens at `from`; or where it has something other than numbers. */
static size_t span_numbers(struct tk_slice text, size_t from, bool *is_whole)
{
	size_t depth = 0;
	size_t i = from;

	for (*is_whole = false; i < text.len && !*is_whole; i++) {
		char c = text.at[i];

		if (tk_is_digit(c) || c == ',')
			continue;
		if (c == '[')
			depth++;
		else if (c == ']')
			*is_whole = !--depth;
		else if (!is_blank(c) && !is_of_number(c) && c != 'n' && c != 'u' && c != 'l')
			break;
	}
	return i;
}

static size_t span_string(struct tk_slice text, size_t from)
{
	size_t i = from + 1;

	while (i < text.len && text.at[i] != '"')
		i += 1 + (text.at[i] == '\\');
	return TK_MIN(i + 1, text.len);
}

static bool is_empty_array(struct tk_slice text, size_t from)
{
	while (++from < text.len && is_blank(text.at[from]))
		continue;
	return from < text.len && text.at[from] == ']';
}

static bool make_outline(struct outline *outline, struct tk_slice text, struct tk_error *err)
{
	size_t copied = 0;
	size_t mixed_end = 0; /* up to here, arrays lie in one that has been found to hold more */

	for (size_t i = 0; i < text.len;) {
		char c = text.at[i];
		bool is_numbers = false;

		outline->objects += c == '{';
		outline->values += c == ',' || c == '[';
		if (outline->objects > TK_JSON_MOST_OBJECTS || outline->values > TK_JSON_MOST_VALUES)
			return tk_fail(err, 0,
			               "its JSON has more than %s objects, or %s values outside arrays of "
			               "numbers, which is takibi's limit",
			               tk_grouped(TK_JSON_MOST_OBJECTS).text,
			               tk_grouped(TK_JSON_MOST_VALUES).text);
		if (c == '[' && i >= mixed_end && !is_empty_array(text, i))
			mixed_end = span_numbers(text, i, &is_numbers);
		if (is_numbers) {
			tk_buffer_add(&outline->text, text.at + copied, i - copied);
			tk_buffer_printf(&outline->text, "[%zu]", i);
			copied = mixed_end;
		}
		i = is_numbers ? mixed_end : c == '"' ? span_string(text, i) : i + 1;
	}
	tk_buffer_add(&outline->text, text.at + copied, text.len - copied);
	if (outline->text.len >= INT_MAX)
		return tk_fail(err, 0,
		               "its JSON has 2 GiB outside arrays of numbers, which is takibi's limit");
	return !outline->text.failed || tk_fail_memory(err);
}

static bool fail_parse(json_tokener *tokener, struct tk_buffer *text, struct tk_error *err)
{
	enum json_tokener_error error = json_tokener_get_error(tokener);
	size_t end = TK_MIN(json_tokener_get_parse_end(tokener), text->len);
	const char *rest = tk_buffer_string(text) + end;

	if (error == json_tokener_continue)
		return tk_fail(err, 0, "its JSON is cut short");
	if (error == json_tokener_error_depth)
		return tk_fail(err, 0, "its JSON is nested more than %d deep, which is takibi's limit",
		               TK_JSON_DEEPEST);
	if (error == json_tokener_success)
		return tk_fail_memory(err);
	return tk_fail(err, 0, "its JSON is damaged: %s at '%.*s'", json_tokener_error_desc(error),
	               (int)TK_MIN(strcspn(rest, "\r\n"), QUOTED_BYTES), rest);
}

bool tk_json_parse(struct tk_json_document *document, struct tk_slice text, struct tk_error *err)
{
	struct outline outline = { 0 };
	json_tokener *tokener = json_tokener_new_ex(TK_JSON_DEEPEST);
	bool ok = tokener ? make_outline(&outline, text, err) : tk_fail_memory(err);

	*document = (struct tk_json_document){ .text = text };
	if (ok) {
		json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
		document->root = (struct tk_json *)json_tokener_parse_ex(
			tokener, tk_buffer_string(&outline.text), (int)outline.text.len);
		ok = document->root || fail_parse(tokener, &outline.text, err);
	}
	if (tokener)
		json_tokener_free(tokener);
	tk_buffer_clear(&outline.text);
	return ok;
}

static json_object *of_type(const struct tk_json *value, json_type type)
{
	return json_object_is_type((const json_object *)value, type) ? (json_object *)value : NULL;
}

void tk_json_document_clear(struct tk_json_document *document)
{
	json_object_put((json_object *)tk_move(document->root));
}

const struct tk_json *tk_json_get(const struct tk_json *object, const char *key)
{
	return (const struct tk_json *)json_object_object_get(of_type(object, json_type_object), key);
}

struct tk_slice tk_json_string(const struct tk_json *string)
{
	json_object *value = of_type(string, json_type_string);

	return (struct tk_slice){ json_object_get_string(value) ?: "",
		                      (size_t)json_object_get_string_len(value) };
}

double tk_json_real(const struct tk_json *number)
{
	json_object *value = of_type(number, json_type_int)
	                         ?: of_type(number, json_type_double)
	                                ?: of_type(number, json_type_boolean);

	return value ? json_object_get_double(value) : NAN;
}

bool tk_json_next_member(const struct tk_json *object, struct tk_json_member *member)
{
	const struct lh_entry *entry = member->entry;

	if (!of_type(object, json_type_object))
		return false;
	entry = entry ? entry->next : json_object_get_object((const json_object *)object)->head;
	if (entry)
		*member = (struct tk_json_member){ entry->k, entry->v, entry };
	return entry;
}

size_t tk_json_count(const struct tk_json *array)
{
	return of_type(array, json_type_array) ? json_object_array_length((const json_object *)array)
	                                       : 0;
}

const struct tk_json *tk_json_at(const struct tk_json *array, double index)
{
	if (!tk_is_index(index, tk_json_count(array)))
		return NULL;
	return (const struct tk_json *)json_object_array_get_idx((const json_object *)array,
	                                                         (size_t)index);
}
#else
bool tk_json_parse(struct tk_json_document *document, struct tk_slice text, struct tk_error *err)
{
	*document = (struct tk_json_document){ .text = text };
	return tk_fail(err, 0, "this build cannot read JSON, since it lacks json-c");
}

void tk_json_document_clear(struct tk_json_document *document)
{
	(void)document;
}

const struct tk_json *tk_json_get(const struct tk_json *object, const char *key)
{
	(void)object, (void)key;
	return NULL;
}

struct tk_slice tk_json_string(const struct tk_json *string)
{
	(void)string;
	return tk_slice_of("");
}

double tk_json_real(const struct tk_json *number)
{
	(void)number;
	return NAN;
}

bool tk_json_next_member(const struct tk_json *object, struct tk_json_member *member)
{
	(void)object, (void)member;
	return false;
}

size_t tk_json_count(const struct tk_json *array)
{
	(void)array;
	return 0;
}

const struct tk_json *tk_json_at(const struct tk_json *array, double index)
{
	(void)array, (void)index;
	return NULL;
}
#endif

struct tk_json_numbers tk_json_numbers_of(struct tk_json_document *document,
                                          const struct tk_json *array)
{
	struct tk_slice text = document->text;
	double offset = tk_json_count(array) == 1 ? tk_json_real(tk_json_at(array, 0)) : NAN;

	if (tk_is_index(offset, text.len) && text.at[(size_t)offset] == '[')
		return (struct tk_json_numbers){ document, tk_slice_between(text.at + (size_t)offset + 1,
			                                                        tk_slice_end(text)) };
	document->is_bad |= tk_json_count(array) > 0;
	return (struct tk_json_numbers){ document, { text.at, 0 } };
}

static void advance(struct tk_slice *rest, size_t len)
{
	rest->at += len;
	rest->len -= len;
}

/* Steps to the next item. False if the array closes first. */
static bool has_item(struct tk_slice *rest)
{
	for (bool had_comma = false; rest->len; advance(rest, 1)) {
		if (*rest->at == ',' && !had_comma)
			had_comma = true;
		else if (!is_blank(*rest->at))
			return !tk_slice_drop_prefix(rest, "]");
	}
	return false;
}

static bool spoil(struct tk_json_numbers *numbers)
{
	numbers->document->is_bad = true;
	numbers->rest.len = 0;
	return false;
}

bool tk_json_next_number(struct tk_json_numbers *numbers, double *number)
{
	struct tk_slice *rest = &numbers->rest;
	char text[LONGEST_NUMBER + 1];
	uint64_t whole = 0;
	size_t len = 0;
	char *end;

	if (!has_item(rest))
		return false;
	for (; len < rest->len && len < EXACT_DIGITS && tk_is_digit(rest->at[len]); len++)
		whole = whole * 10 + (uint64_t)(rest->at[len] - '0');
	size_t digits = len;
	while (len < rest->len && len < LONGEST_NUMBER && is_of_number(rest->at[len]))
		len++;
	*number = len ? (double)whole : NAN;
	if (!len)
		return tk_slice_drop_prefix(rest, "null") || spoil(numbers);
	if (len > digits) {
		memcpy(text, rest->at, len);
		text[len] = '\0';
		*number = strtod(text, &end);
		if (*end || len == LONGEST_NUMBER)
			return spoil(numbers);
	}
	advance(rest, len);
	return true;
}

bool tk_json_next_array(struct tk_json_numbers *numbers)
{
	return has_item(&numbers->rest) &&
	       (tk_slice_drop_prefix(&numbers->rest, "[") || spoil(numbers));
}

void tk_json_load(struct tk_json_document *document, const struct tk_json *object, const char *key,
                  tk_reals *list)
{
	struct tk_json_numbers numbers = tk_json_numbers_of(document, tk_json_get(object, key));

	list->len = 0;
	for (double number; !document->failed && tk_json_next_number(&numbers, &number);)
		document->failed = !tk_vec_push(list, number);
}
