#include "base/json_value.h"

#if TK_HAVE_JSON
#include <json.h>

bool tk_json_add_member(struct tk_buffer *out, const char *json, const char *key)
{
	json_object *object = json_tokener_parse(json);
	const char *value = json_object_get_string(json_object_object_get(object, key));
	bool is_there = value;

	tk_buffer_add_string(out, value ?: "");
	json_object_put(object);
	return is_there;
}

static void add_with_nul(struct tk_buffer *out, json_object *string)
{
	const char *text = json_object_get_string(string) ?: "";

	tk_buffer_add(out, text, strlen(text) + 1);
}

bool tk_json_add_strings(struct tk_buffer *outs, const char *json, const char *const *keys)
{
	json_object *object = json_tokener_parse(json);
	bool is_object = json_object_is_type(object, json_type_object);

	for (; is_object && *keys; keys++, outs++) {
		json_object *member = json_object_object_get(object, *keys);

		if (json_object_is_type(member, json_type_string))
			add_with_nul(outs, member);
		for (size_t i = 0;
		     json_object_is_type(member, json_type_array) && i < json_object_array_length(member);
		     i++)
			add_with_nul(outs, json_object_array_get_idx(member, i));
	}
	json_object_put(object);
	return is_object;
}

void tk_json_add_string(struct tk_buffer *out, const char *text)
{
	json_object *string = json_object_new_string(text);

	tk_buffer_add_string(out, json_object_to_json_string(string) ?: "null");
	json_object_put(string);
}
#else
bool tk_json_add_member(struct tk_buffer *out, const char *json, const char *key)
{
	(void)out, (void)json, (void)key;
	return false;
}

bool tk_json_add_strings(struct tk_buffer *outs, const char *json, const char *const *keys)
{
	(void)outs, (void)json, (void)keys;
	return false;
}
#endif
