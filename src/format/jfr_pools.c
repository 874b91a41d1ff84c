#include "format/jfr_pools.h"

#include "base/slice.h"
#include "base/text.h"
#include "format/jfr_constants.h"
#include "format/jfr_layout.h"
#include "format/jfr_types.h"

/* async-profiler's converter knows them by these keys. */
enum frame_type {
	INTERPRETED,
	COMPILED,
	INLINED,
	NATIVE,
	CPP,
	KERNEL,
	BASELINE,
	FRAME_TYPE_COUNT
};

void tk_jfr_pools_clear(struct tk_jfr_pools *pools)
{
	struct tk_jfr_pool *all[] = { &pools->threads, &pools->stacks, &pools->methods,
		                          &pools->classes };

	for (size_t i = 0; i < TK_COUNT(all); i++) {
		tk_map_clear(&all[i]->keys);
		tk_buffer_clear(&all[i]->bytes);
	}
	tk_strings_clear(&pools->symbols);
	tk_buffer_clear(&pools->text);
}

/* If the key is new, it begins that constant, and the caller adds the fields. */
static bool begins(struct tk_jfr_pool *pool, uint64_t key)
{
	if (!key || tk_map_get(&pool->keys, key))
		return false;
	pool->bytes.failed |= !tk_map_put(&pool->keys, key, 1);
	tk_jfr_add_integer(&pool->bytes, key);
	return true;
}

/* The empty one has a key too. */
uint64_t tk_jfr_pool_symbol(struct tk_jfr_pools *pools, const char *text)
{
	uint32_t id = *text ? tk_strings_intern(&pools->symbols, text, strlen(text)) : 0;

	pools->text.failed |= *text && !id;
	return id + UINT64_C(1);
}

uint64_t tk_jfr_pool_thread(struct tk_jfr_pools *pools, uint32_t thread)
{
	const struct tk_profile *profile = pools->flat->lens.profile;
	const struct tk_thread *row = &profile->threads.at[thread];
	const char *name = row->name ? tk_profile_text(profile, row->name) : "[unknown]";
	struct tk_buffer *out = &pools->threads.bytes;
	uint64_t key = thread + UINT64_C(1);

	if (begins(&pools->threads, key)) {
		tk_jfr_add_string(out, name);
		tk_jfr_add_integer(out, row->tid);
		tk_jfr_add_string(out, name);
		tk_jfr_add_integer(out, key);
	}
	return key;
}

static uint64_t pool_raw_class(struct tk_jfr_pools *pools, const char *name)
{
	uint64_t key = tk_jfr_pool_symbol(pools, name);

	if (begins(&pools->classes, key))
		tk_jfr_add_integers(&pools->classes.bytes, 0, key, 0, 0);
	return key;
}

static char letter_of(struct tk_slice type)
{
	for (int letter = 'A'; letter <= 'Z'; letter++) {
		if (tk_jfr_primitive((char)letter) && tk_slice_is(type, tk_jfr_primitive((char)letter)))
			return (char)letter;
	}
	return 'L';
}

static void add_class_name(struct tk_buffer *text, struct tk_slice name)
{
	for (size_t i = 0; i < name.len; i++)
		tk_buffer_add_uint(text, name.at[i] == '.' ? '/' : name.at[i], 1);
}

/* "String[]" as "[LString;". */
static void add_type(struct tk_buffer *text, struct tk_slice type)
{
	while (tk_slice_drop_suffix(&type, "[]"))
		tk_buffer_add_string(text, "[");
	tk_buffer_add_uint(text, (uint8_t)letter_of(type), 1);
	if (letter_of(type) == 'L') {
		add_class_name(text, type);
		tk_buffer_add_string(text, ";");
	}
}

static uint64_t pool_java_class(struct tk_jfr_pools *pools, struct tk_slice name)
{
	pools->text.len = 0;
	(tk_slice_ends(name, "[]") ? add_type : add_class_name)(&pools->text, name);
	return pool_raw_class(pools, tk_buffer_string(&pools->text));
}

/* A profile has neither the packages of parameters, nor what a method returns. */
static const char *java_descriptor(struct tk_jfr_pools *pools, struct tk_slice parameters)
{
	pools->text.len = 0;
	tk_slice_drop_prefix(&parameters, "(");
	tk_slice_drop_suffix(&parameters, ")");
	tk_buffer_add_string(&pools->text, "(");
	while (parameters.len)
		add_type(&pools->text, tk_slice_trim(tk_slice_take(&parameters, ',')));
	tk_buffer_add_string(&pools->text, ")V");
	return tk_buffer_string(&pools->text);
}

uint64_t tk_jfr_pool_class(struct tk_jfr_pools *pools, const char *name)
{
	return pool_java_class(pools, tk_slice_of(name));
}

/* For the class of any other function than Java's, its file stands in. */
static uint64_t pool_method(struct tk_jfr_pools *pools, uint32_t function)
{
	const struct tk_profile *profile = pools->flat->lens.profile;
	uint32_t kind = profile->functions.at[function].kind;
	const char *name = tk_profile_function_name(profile, function);
	const char *path = tk_profile_function_path(profile, function);
	const char *dot = kind == TK_KIND_JAVA ? strrchr(name, '.') : NULL;
	const char *parameters = tk_profile_text(profile, profile->functions.at[function].parameters);

	if (!begins(&pools->methods, function))
		return function;
	uint64_t class =
		dot ? pool_java_class(pools, tk_slice_between(name, dot))
			: pool_raw_class(pools, tk_kind_is_managed(kind) ? path : tk_basename(path));
	const char *descriptor = dot ? java_descriptor(pools, tk_slice_of(parameters))
	                         : kind == TK_KIND_KERNEL ? TK_JFR_KERNEL_DESCRIPTOR
	                                                  : TK_JFR_NATIVE_DESCRIPTOR;
	uint64_t own_name = tk_jfr_pool_symbol(pools, dot ? dot + 1 : name);
	tk_jfr_add_integers(&pools->methods.bytes, class, own_name,
	                    tk_jfr_pool_symbol(pools, descriptor), 0, false);
	return function;
}

static enum frame_type type_of(const struct tk_profile *profile, const struct tk_frame *frame)
{
	if (frame->inlined_into)
		return INLINED;
	if (profile->functions.at[frame->function].kind == TK_KIND_KERNEL)
		return KERNEL;
	if (frame->tier == TK_TIER_INTERPRETED || frame->tier == TK_TIER_BASELINE)
		return frame->tier == TK_TIER_BASELINE ? BASELINE : INTERPRETED;
	return frame->tier || profile->functions.at[frame->function].kind == TK_KIND_JIT ? COMPILED
	                                                                                 : NATIVE;
}

uint64_t tk_jfr_pool_stack(struct tk_jfr_pools *pools, uint32_t step)
{
	const struct tk_flat *flat = pools->flat;
	const struct tk_profile *profile = flat->lens.profile;
	struct tk_buffer *out = &pools->stacks.bytes;
	uint32_t root = step;
	size_t depth = 1;

	if (!begins(&pools->stacks, step))
		return step;
	for (; tk_flat_caller(flat, root); depth++)
		root = tk_flat_caller(flat, root);
	uint32_t kind = profile->functions.at[tk_flat_frame(flat, root)->function].kind;
	tk_jfr_add_integers(out, kind == TK_KIND_INCOMPLETE, depth);
	for (uint32_t at = step; at; at = tk_flat_caller(flat, at)) {
		const struct tk_frame *frame = tk_flat_frame(flat, at);

		tk_jfr_add_integers(out, pool_method(pools, frame->function), frame->line, 0,
		                    type_of(profile, frame));
	}
	return step;
}

static void add_pool(struct tk_buffer *body, enum tk_jfr_type_id type,
                     const struct tk_jfr_pool *pool)
{
	body->failed |= pool->bytes.failed;
	if (!pool->keys.len)
		return;
	tk_jfr_add_integers(body, type, pool->keys.len);
	tk_buffer_add(body, pool->bytes.data, pool->bytes.len);
}

/* The JDK refuses a pool that is empty. */
void tk_jfr_add_checkpoint(struct tk_buffer *out, struct tk_jfr_pools *pools)
{
	static const char *const frame_types[FRAME_TYPE_COUNT] = {
		"Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled",
	};
	tk_auto(tk_buffer_clear) struct tk_buffer body = { .failed = pools->text.failed };
	size_t count = 3 + !!pools->threads.keys.len + !!pools->stacks.keys.len +
	               !!pools->methods.keys.len + !!pools->classes.keys.len;

	tk_jfr_add_integers(&body, TK_JFR_CHECKPOINT_EVENT, 0, 0, 0, true, count);
	tk_jfr_add_integers(&body, TK_JFR_FRAME_KIND_TYPE, FRAME_TYPE_COUNT);
	for (size_t i = 0; i < FRAME_TYPE_COUNT; i++) {
		tk_jfr_add_integer(&body, i);
		tk_jfr_add_string(&body, frame_types[i]);
	}
	tk_jfr_add_integers(&body, TK_JFR_THREAD_STATE_TYPE, 1, TK_JFR_RUNNABLE);
	tk_jfr_add_string(&body, "STATE_RUNNABLE");
	tk_jfr_add_integers(&body, TK_JFR_SYMBOL_TYPE, tk_strings_count(&pools->symbols));
	for (uint32_t id = 0; id < tk_strings_count(&pools->symbols); id++) {
		tk_jfr_add_integer(&body, id + UINT64_C(1));
		tk_jfr_add_string(&body, tk_strings_get(&pools->symbols, id));
	}
	add_pool(&body, TK_JFR_THREAD_TYPE, &pools->threads);
	add_pool(&body, TK_JFR_CLASS_TYPE, &pools->classes);
	add_pool(&body, TK_JFR_METHOD_TYPE, &pools->methods);
	add_pool(&body, TK_JFR_STACK_TRACE_TYPE, &pools->stacks);
	tk_jfr_add_event(out, &body);
}
