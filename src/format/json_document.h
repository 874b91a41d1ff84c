/* A JSON text, parsed by json-c. Most of a profile is long arrays of numbers, and json-c would keep
 * some 60 bytes for each number. So an array that holds only numbers, nulls and more such arrays
 * stays in the text, and is read from there with a cursor.
 *
 * Every function accepts NULL and a value of the wrong type, and takes them for an empty one. One
 * thread at a time. */
#pragma once

#include "base/error.h"
#include "base/slice.h"
#include "base/vec.h"

#define TK_JSON_DEEPEST 200
#define TK_JSON_MOST_OBJECTS 2000000
#define TK_JSON_MOST_VALUES 20000000

struct tk_json;

/* Zeroed, it is empty. Its values and strings are valid until it is cleared. */
struct tk_json_document {
	struct tk_json *root;
	struct tk_slice text; /* borrowed */
	bool is_bad;          /* an array of numbers had something else in it */
	bool failed;          /* memory ran out */
};

/* It fails in a build without json-c. */
bool tk_json_parse(struct tk_json_document *document, struct tk_slice text, struct tk_error *err);
void tk_json_document_clear(struct tk_json_document *document);

const struct tk_json *tk_json_get(const struct tk_json *object, const char *key);
struct tk_slice tk_json_string(const struct tk_json *string);
/* True is 1 and false is 0. What is no number is NaN. */
double tk_json_real(const struct tk_json *number);

static inline struct tk_slice tk_json_string_in(const struct tk_json *object, const char *key)
{
	return tk_json_string(tk_json_get(object, key));
}

static inline double tk_json_real_in(const struct tk_json *object, const char *key)
{
	return tk_json_real(tk_json_get(object, key));
}

/* Zeroed, it is before an object's first member. */
struct tk_json_member {
	const char *key;
	const struct tk_json *value;
	const void *entry;
};

bool tk_json_next_member(const struct tk_json *object, struct tk_json_member *member);

/* These two are for an array of objects, strings or booleans. An index may be any number. */
size_t tk_json_count(const struct tk_json *array);
const struct tk_json *tk_json_at(const struct tk_json *array, double index);

/* A cursor in an array of numbers. */
struct tk_json_numbers {
	struct tk_json_document *document;
	struct tk_slice rest;
};

struct tk_json_numbers tk_json_numbers_of(struct tk_json_document *document,
                                          const struct tk_json *array);
/* Null is NaN. False at the end of the array, which it leaves. */
bool tk_json_next_number(struct tk_json_numbers *numbers, double *number);
/* Enters the next of an array of arrays. False at the end. */
bool tk_json_next_array(struct tk_json_numbers *numbers);

typedef TK_VEC(double) tk_reals;

/* Replaces the list with the array that is this member of the object. */
void tk_json_load(struct tk_json_document *document, const struct tk_json *object, const char *key,
                  tk_reals *list);

/* Whether a number from the file is an index into so many items. */
static inline bool tk_is_index(double number, size_t count)
{
	return number >= 0 && number < (double)count;
}
