/* Single values in JSON, through json-c. Any thread. */
#pragma once

#include "base/buffer.h"

/* Adds a member of the object in `json` to out: a string's content, or else its JSON. False if
 * there is no such member, or if the build lacks json-c. */
bool tk_json_add_member(struct tk_buffer *out, const char *json, const char *key);

/* The same for several keys, up to a NULL, each with its own buffer. A member is a string or an
 * array of them, and each is added with its NUL. False if `json` is no object. */
bool tk_json_add_strings(struct tk_buffer *outs, const char *json, const char *const *keys);

/* Adds text as a JSON string, with all its control characters. Only a build with json-c has it. */
void tk_json_add_string(struct tk_buffer *out, const char *text);
