#include "format/jfr_constants.h"

#include "base/text.h"
#include "format/given.h"
#include "format/jfr_layout.h"
#include "runtime/hotspot/methods.h"

/* In the place of a frame's tier, until it has joined its caller. */
#define INLINED UINT32_MAX

enum use {
	THREAD,
	STACK,
	STRING,
	CLASS,
	METHOD,
	USE_COUNT
};

typedef uint32_t maker(struct tk_jfr_constants *c, struct tk_jfr_value value);

void tk_jfr_constants_clear(struct tk_jfr_constants *constants)
{
	tk_map_clear(&constants->rows);
	tk_buffer_clear(&constants->text);
	tk_buffer_clear(&constants->name);
	tk_buffer_clear(&constants->path);
	tk_buffer_clear(&constants->parameters);
	tk_vec_clear(&constants->methods);
	tk_vec_clear(&constants->frames);
}

static uint32_t row_for(struct tk_jfr_constants *c, struct tk_jfr_value value, enum use use,
                        maker *make)
{
	if (!value.is_constant)
		return make(c, value);
	uint64_t key = tk_jfr_position(c->chunk, value) * USE_COUNT + use;
	uint64_t known = tk_map_get(&c->rows, key);
	if (known)
		return (uint32_t)(known - 1);
	uint32_t row = make(c, value);
	c->profile->failed |= !tk_map_put(&c->rows, key, row + UINT64_C(1)) || c->name.failed ||
	                      c->path.failed || c->parameters.failed;
	return row;
}

static uint32_t make_string(struct tk_jfr_constants *c, struct tk_jfr_value value)
{
	return tk_profile_string(c->profile, tk_jfr_text(c->chunk, value, &c->text));
}

uint32_t tk_jfr_string(struct tk_jfr_constants *constants, struct tk_jfr_value value)
{
	return row_for(constants, value, STRING, make_string);
}

static uint32_t make_thread(struct tk_jfr_constants *c, struct tk_jfr_value value)
{
	struct tk_jfr_record thread;

	tk_jfr_open(c->chunk, value, &thread);
	const char *name = tk_jfr_text(c->chunk, thread.of[TK_JFR_JAVA_NAME], &c->text);
	uint32_t tid = (uint32_t)thread.of[TK_JFR_OS_THREAD_ID].number;
	if (!*name)
		name = tk_jfr_text(c->chunk, thread.of[TK_JFR_OS_NAME], &c->text);
	if (!*name && !tid && thread.of[TK_JFR_JAVA_NAME].type)
		name = "[virtual thread]";
	return tk_given_thread(c->profile, tk_slice_of(name), tid, tk_slice_of("java"), c->pid);
}

uint32_t tk_jfr_thread(struct tk_jfr_constants *constants, struct tk_jfr_value value)
{
	return row_for(constants, value, THREAD, make_thread);
}

const char *tk_jfr_primitive(char letter)
{
	static const char *const names[] = { "Bbyte", "Cchar", "Ddouble", "Ffloat",
		                                 "Iint",  "Jlong", "Sshort",  "Zboolean" };

	for (size_t i = 0; i < TK_COUNT(names); i++) {
		if (*names[i] == letter)
			return names[i] + 1;
	}
	return NULL;
}

static const char *raw_class_name(struct tk_jfr_constants *c, struct tk_jfr_value value,
                                  struct tk_buffer *text)
{
	struct tk_jfr_record class;

	tk_jfr_open(c->chunk, value, &class);
	return tk_jfr_text(c->chunk, class.of[TK_JFR_NAME], text);
}

/* JFR ends a hidden class with its address and a hash, after a dot or a plus. */
static void tidy_class_name(struct tk_buffer *name)
{
	tk_hotspot_tidy_class_name(name);
	const char *text = tk_buffer_string(name);
	const char *end = strstr(text, ".0x");
	const char *lambda = strstr(text, "$$Lambda.");

	if (lambda || end)
		name->len = (size_t)((lambda ? lambda + strlen("$$Lambda") : end) - text);
}

static uint32_t make_class(struct tk_jfr_constants *c, struct tk_jfr_value value)
{
	const char *raw = raw_class_name(c, value, &c->text);
	size_t dimensions = strspn(raw, "[");
	struct tk_slice item = tk_slice_of(raw + dimensions);

	if (dimensions && !(tk_slice_drop_prefix(&item, "L") && tk_slice_drop_suffix(&item, ";")))
		item = tk_slice_of(tk_jfr_primitive(raw[dimensions]) ?: raw + dimensions);
	c->name.len = 0;
	tk_buffer_add(&c->name, item.at, item.len);
	tidy_class_name(&c->name);
	while (dimensions--)
		tk_buffer_add_string(&c->name, "[]");
	return tk_profile_string(c->profile, tk_buffer_string(&c->name));
}

uint32_t tk_jfr_class(struct tk_jfr_constants *constants, struct tk_jfr_value value)
{
	return row_for(constants, value, CLASS, make_class);
}

/* JFR has no source files, so this is the one that javac would want the outermost class in. */
static void name_java_file(const char *class, struct tk_buffer *path)
{
	const char *simple = strrchr(class, '.') ?: class;
	size_t len = *simple ? (size_t)(simple + 1 - class) + strcspn(simple + 1, "$") : 0;

	path->len = 0;
	for (size_t i = 0; i < len; i++)
		tk_buffer_add_uint(path, class[i] == '.' ? '/' : class[i], 1);
	tk_buffer_add_string(path, len ? ".java" : "");
}

/* Gives an index of c->methods, plus 1. */
static uint32_t make_method(struct tk_jfr_constants *c, struct tk_jfr_value value)
{
	struct tk_given_frame frame = { 0 };
	struct tk_jfr_record method;

	tk_jfr_open(c->chunk, value, &method);
	const char *descriptor = tk_jfr_text(c->chunk, method.of[TK_JFR_DESCRIPTOR], &c->text);
	bool is_kernel = strcmp(descriptor, TK_JFR_KERNEL_DESCRIPTOR) == 0;
	bool is_native = is_kernel || strcmp(descriptor, TK_JFR_NATIVE_DESCRIPTOR) == 0;

	if (is_native) {
		struct tk_slice path = tk_slice_of(raw_class_name(c, method.of[TK_JFR_TYPE], &c->path));

		frame.kind = is_kernel ? TK_KIND_KERNEL : tk_kind_of_file(path);
		*(tk_kind_is_managed(frame.kind) ? &frame.file : &frame.binary) = path;
		c->name.len = 0;
	} else {
		tk_hotspot_spell_parameters(descriptor, &c->parameters);
		frame.parameters = tk_slice_of(tk_buffer_string(&c->parameters));
		raw_class_name(c, method.of[TK_JFR_TYPE], &c->name);
		tidy_class_name(&c->name);
		name_java_file(tk_buffer_string(&c->name), &c->path);
		frame.kind = TK_KIND_JAVA;
		frame.file = tk_slice_of(tk_buffer_string(&c->path));
		tk_buffer_add_string(&c->name, c->name.len ? "." : "");
	}
	tk_buffer_add_string(&c->name, tk_jfr_text(c->chunk, method.of[TK_JFR_NAME], &c->text));
	frame.name = tk_slice_of(tk_buffer_string(&c->name));
	return tk_profile_checked(
		c->profile,
		tk_vec_push(&c->methods, tk_given_frame(c->profile, frame)) ? (uint32_t)c->methods.len : 0);
}

static uint32_t tier_named(const char *type)
{
	if (strcmp(type, "Inlined") == 0)
		return INLINED;
	if (strcmp(type, "JIT compiled") == 0)
		return TK_TIER_OPTIMISED;
	if (strcmp(type, "C1 compiled") == 0)
		return TK_TIER_BASELINE;
	return strcmp(type, "Interpreted") == 0 ? TK_TIER_INTERPRETED : TK_TIER_NONE;
}

/* They come innermost first. */
static void list_frames(struct tk_jfr_constants *c, struct tk_jfr_value array)
{
	struct tk_reader r = tk_reader_at(&c->chunk->bytes, array.pos);
	struct tk_jfr_record given;

	c->frames.len = 0;
	for (uint64_t i = 0; i < array.number && !c->chunk->is_bad && !c->profile->failed; i++) {
		tk_jfr_read_record(c->chunk, array.type, &r, &given);
		uint32_t method = row_for(c, given.of[TK_JFR_METHOD], METHOD, make_method);
		struct tk_frame frame = method ? c->methods.at[method - 1] : (struct tk_frame){ 0 };

		frame.line = tk_given_id((int32_t)given.of[TK_JFR_LINE_NUMBER].number);
		frame.tier =
			tier_named(tk_profile_text(c->profile, tk_jfr_string(c, given.of[TK_JFR_TYPE])));
		c->profile->failed |= !tk_vec_push(&c->frames, frame);
	}
}

static uint32_t make_stack(struct tk_jfr_constants *c, struct tk_jfr_value value)
{
	struct tk_profile *profile = c->profile;
	struct tk_jfr_record trace;
	uint32_t stack = 0;

	tk_jfr_open(c->chunk, value, &trace);
	list_frames(c, trace.of[TK_JFR_FRAMES]);
	if (profile->failed)
		return 0;
	uint32_t outermost = c->frames.len ? c->frames.at[c->frames.len - 1].function : 0;
	bool is_cut = trace.of[TK_JFR_TRUNCATED].number &&
	              profile->functions.at[outermost].kind != TK_KIND_INCOMPLETE;
	if (is_cut || !outermost) {
		uint32_t label = tk_profile_label_location(
			profile, is_cut ? "[incomplete: stack too deep]" : "[incomplete: stack not recorded]",
			TK_KIND_INCOMPLETE, 0);

		stack = tk_profile_intern(profile, stacks, .location = label);
		c->has_cut_stacks |= is_cut;
	}
	for (size_t i = c->frames.len; i--;) {
		struct tk_frame frame = c->frames.at[i];
		bool is_inlined = frame.tier == INLINED;

		frame.tier = is_inlined ? TK_TIER_NONE : frame.tier;
		stack = tk_stack_with(profile, stack, frame, is_inlined && i + 1 < c->frames.len);
	}
	return stack;
}

uint32_t tk_jfr_stack(struct tk_jfr_constants *constants, struct tk_jfr_value value)
{
	return row_for(constants, value, STACK, make_stack);
}
