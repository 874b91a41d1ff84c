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
#endif
