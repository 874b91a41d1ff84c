/* Writing JSON's long arrays of numbers, quickly. One thread per stream. */
#pragma once

#include "base/text.h"

void tk_json_number(FILE *out, int64_t number);

/* Writes "KEY":[...] with an item for each `i` from first to before end, by running a statement. */
#define TK_JSON_LIST(out, key, first, end, ...) \
	do { \
		fputs_unlocked("\"" key "\":[", out); \
		for (size_t i = (first), first_ = i; i < (end); i++) { \
			if (i > first_) \
				fputc_unlocked(',', out); \
			__VA_ARGS__; \
		} \
		fputc_unlocked(']', out); \
	} while (0)

/* The same after a comma, for numbers. */
#define TK_JSON_NUMBERS(out, key, first, end, ...) \
	do { \
		fputc_unlocked(',', out); \
		TK_JSON_LIST(out, key, first, end, tk_json_number(out, (int64_t)(__VA_ARGS__))); \
	} while (0)

/* Writes ,"KEY":"TEXT" */
void tk_json_text(FILE *out, const char *key, const char *text);
