/* Single values in JSON, through json-c. Any thread. */
#pragma once

#include "base/buffer.h"

/* Adds a member of the object in `json` to out: a string's content, or else its JSON. False if
 * there is no such member, or if the build lacks json-c. */
bool tk_json_add_member(struct tk_buffer *out, const char *json, const char *key);

/* Adds text as a JSON string, with all its control characters. Only a build with json-c has it. */
void tk_json_add_string(struct tk_buffer *out, const char *text);
