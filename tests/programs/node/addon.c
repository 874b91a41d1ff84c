/* An addon that burns time, and that calls back. It declares what it needs of Node-API. */
#include <stddef.h>

#include "../spin.h"

typedef void *callback(void *env, void *call);

int napi_create_function(void *env, const char *name, size_t len, callback *function, void *data,
                         void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
int napi_get_cb_info(void *env, void *call, size_t *count, void **arguments, void **self,
                     void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **arguments,
                       void **result);

static void *burn(__attribute__((unused)) void *env, __attribute__((unused)) void *call)
{
	COUNT_TO(1000000);
	return NULL;
}

static void *call_back(void *env, void *call)
{
	size_t count = 1;
	void *function, *self, *result;

	napi_get_cb_info(env, call, &count, &function, &self, NULL);
	napi_call_function(env, self, function, 0, NULL, &result);
	return result;
}

static void add(void *env, void *exports, const char *name, callback *function)
{
	void *value;

	napi_create_function(env, NULL, 0, function, NULL, &value);
	napi_set_named_property(env, exports, name, value);
}

void *napi_register_module_v1(void *env, void *exports)
{
	add(env, exports, "burn", burn);
	add(env, exports, "callBack", call_back);
	return exports;
}
