/* Helpers for names, which come from the target and may hold any bytes. Any thread. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

enum tk_escape {
	TK_ESCAPE_PLAIN, /* for a terminal or a line of a file */
	TK_ESCAPE_JSON,  /* inside quotes; also safe in a script element or in CDATA */
	TK_ESCAPE_XML,
};

/* Writes at most max_chars characters of text as valid UTF-8. Control characters and bytes that
 * are not UTF-8 become U+FFFD. */
void tk_text_write_prefix(FILE *out, const char *text, size_t max_chars, enum tk_escape escape);
void tk_text_write(FILE *out, const char *text, enum tk_escape escape);

/* Adds what tk_text_write() would write with TK_ESCAPE_PLAIN. */
void tk_text_add_plain(struct tk_buffer *buffer, const char *text);

/* Writes text as a JSON string, quotes included. */
void tk_text_write_json(FILE *out, const char *text);

/* The same for a message of our own, which keeps its line breaks. */
void tk_text_write_json_lines(FILE *out, const char *text);

/* The number of characters that tk_text_write() would write. */
size_t tk_text_length(const char *text);

/* 1234567 as "1,234,567". Use it as `tk_grouped(n).text` within one expression. */
struct tk_short_text {
	char text[32];
};
struct tk_short_text tk_grouped(uint64_t number);
/* 1234567 as "1.18 MiB". */
struct tk_short_text tk_bytes_text(uint64_t bytes);
/* 1234567 as "1.23 ms". */
struct tk_short_text tk_time_text(uint64_t ns);

/* Writes two digits for each byte, and a NUL. */
void tk_format_hex(char *hex, struct tk_reader bytes);

bool tk_starts_with(const char *text, const char *prefix);
bool tk_ends_with(const char *text, const char *suffix);

/* What follows the last slash. */
const char *tk_basename(const char *path);

/* The bytes of a character in UTF-8, the first lowest. One that cannot be written is U+FFFD. */
uint32_t tk_utf8_encode(uint32_t point);
/* The character at *text, which it steps over. A byte that is not UTF-8 stands for itself. */
uint32_t tk_utf8_next(const char **text);
/* The length of the text, less a last character that is cut short. */
size_t tk_utf8_whole_length(const char *text);
