/* Some readers, such as async-profiler's converter, ignore the metadata and expect the fields that
 * the JDK writes. So the JDK's types keep those, in its order. */
#include "format/jfr_types.h"

#include "base/table.h"
#include "base/text.h"
#include "base/util.h"
#include "format/jfr_layout.h"

#define MOST_FIELDS 8

struct field {
	const char *name;
	enum tk_jfr_type_id type;
	enum tk_jfr_type_id annotation;
	const char *unit; /* the annotation's value */
};

struct type {
	const char *name;
	const char *label; /* of an event */
	struct field fields[MOST_FIELDS];
};

/* clang-format off */
#define LONG(name) { name, TK_JFR_LONG_TYPE }
#define STRING(name) { name, TK_JFR_STRING_TYPE }
#define SYMBOL(name) { name, TK_JFR_SYMBOL_TYPE }
#define CLASS(name) { name, TK_JFR_CLASS_TYPE }
#define THREAD(name) { name, TK_JFR_THREAD_TYPE }
#define SPAN(name, unit) { name, TK_JFR_LONG_TYPE, TK_JFR_TIMESPAN_ANNOTATION, unit }
#define START { "startTime", TK_JFR_LONG_TYPE, TK_JFR_TIMESTAMP_ANNOTATION, "TICKS" }
#define STACK { "stackTrace", TK_JFR_STACK_TRACE_TYPE }
#define WAIT START, SPAN("duration", "TICKS"), THREAD("eventThread"), STACK

static const struct type types[TK_JFR_TYPE_END] = {
	[TK_JFR_BOOLEAN_TYPE] = { "boolean" },
	[TK_JFR_INT_TYPE] = { "int" },
	[TK_JFR_LONG_TYPE] = { "long" },
	[TK_JFR_STRING_TYPE] = { "java.lang.String" },
	[TK_JFR_THREAD_TYPE] = { "java.lang.Thread", NULL,
		{ STRING("osName"), LONG("osThreadId"), STRING("javaName"), LONG("javaThreadId") } },
	[TK_JFR_CLASS_TYPE] = { "java.lang.Class", NULL,
		{ { "classLoader", TK_JFR_CLASS_LOADER_TYPE }, SYMBOL("name"),
		  { "package", TK_JFR_PACKAGE_TYPE }, { "modifiers", TK_JFR_INT_TYPE } } },
	[TK_JFR_CLASS_LOADER_TYPE] = { "jdk.types.ClassLoader", NULL, { CLASS("type"), SYMBOL("name") } },
	[TK_JFR_PACKAGE_TYPE] = { "jdk.types.Package", NULL, { SYMBOL("name") } },
	[TK_JFR_SYMBOL_TYPE] = { "jdk.types.Symbol", NULL, { STRING("string") } },
	[TK_JFR_METHOD_TYPE] = { "jdk.types.Method", NULL,
		{ CLASS("type"), SYMBOL("name"), SYMBOL("descriptor"), { "modifiers", TK_JFR_INT_TYPE },
		  { "hidden", TK_JFR_BOOLEAN_TYPE } } },
	[TK_JFR_STACK_TRACE_TYPE] = { "jdk.types.StackTrace", NULL,
		{ { "truncated", TK_JFR_BOOLEAN_TYPE }, { "frames", TK_JFR_STACK_FRAME_TYPE } } },
	[TK_JFR_STACK_FRAME_TYPE] = { "jdk.types.StackFrame", NULL,
		{ { "method", TK_JFR_METHOD_TYPE }, { "lineNumber", TK_JFR_INT_TYPE },
		  { "bytecodeIndex", TK_JFR_INT_TYPE }, { "type", TK_JFR_FRAME_KIND_TYPE } } },
	[TK_JFR_FRAME_KIND_TYPE] = { "jdk.types.FrameType", NULL, { STRING("description") } },
	[TK_JFR_THREAD_STATE_TYPE] = { "jdk.types.ThreadState", NULL, { STRING("name") } },
	[TK_JFR_CONTENT_ANNOTATION] = { "jdk.jfr.ContentType" },
	[TK_JFR_LABEL_ANNOTATION] = { "jdk.jfr.Label", NULL, { STRING("value") } },
	[TK_JFR_TIMESTAMP_ANNOTATION] = { "jdk.jfr.Timestamp", NULL, { STRING("value") } },
	[TK_JFR_TIMESPAN_ANNOTATION] = { "jdk.jfr.Timespan", NULL, { STRING("value") } },
	[TK_JFR_AMOUNT_ANNOTATION] = { "jdk.jfr.DataAmount", NULL, { STRING("value") } },
	[TK_JFR_EXECUTION_EVENT] = { "jdk.ExecutionSample", "Execution Sample",
		{ START, THREAD("sampledThread"), STACK, { "state", TK_JFR_THREAD_STATE_TYPE } } },
	[TK_JFR_ALLOCATION_EVENT] = { "jdk.ObjectAllocationSample", "Allocation Sample",
		{ START, THREAD("eventThread"), STACK, CLASS("objectClass"),
		  { "weight", TK_JFR_LONG_TYPE, TK_JFR_AMOUNT_ANNOTATION, "BYTES" } } },
	[TK_JFR_MONITOR_EVENT] = { "jdk.JavaMonitorEnter", "Wait for a Lock",
		{ WAIT, CLASS("monitorClass"), THREAD("previousOwner"), LONG("address") } },
	[TK_JFR_PARK_EVENT] = { "jdk.ThreadPark", "Wait",
		{ WAIT, CLASS("parkedClass"), SPAN("timeout", "NANOSECONDS"),
		  { "until", TK_JFR_LONG_TYPE, TK_JFR_TIMESTAMP_ANNOTATION, "MILLISECONDS_SINCE_EPOCH" },
		  LONG("address") } },
	[TK_JFR_SLEEP_EVENT] = { "jdk.ThreadSleep", "Sleep", { WAIT, SPAN("time", "NANOSECONDS") } },
	[TK_JFR_SETTING_EVENT] = { "jdk.ActiveSetting", "Setting",
		{ START, LONG("id"), STRING("name"), STRING("value") } },
	[TK_JFR_OWN_EVENT] = { TK_JFR_OWN_SAMPLE, "Sample of Another Event",
		{ START, THREAD("eventThread"), STACK, SYMBOL("name"), SYMBOL("unit"), SYMBOL("kind"),
		  LONG("weight"), LONG("samples") } },
};
/* clang-format on */

void tk_jfr_add_integer(struct tk_buffer *out, uint64_t number)
{
	uint8_t bytes[9];
	size_t len = 0;

	for (; number >= 0x80 && len + 1 < sizeof(bytes); number >>= 7)
		bytes[len++] = (uint8_t)number | 0x80;
	bytes[len++] = (uint8_t)number;
	tk_buffer_add(out, bytes, len);
}

void tk_jfr_add_string(struct tk_buffer *out, const char *text)
{
	tk_auto(tk_buffer_clear) struct tk_buffer clean = { 0 };

	tk_text_add_plain(&clean, text);
	tk_jfr_add_integers(out, TK_JFR_UTF8, clean.len);
	tk_buffer_add(out, clean.data, clean.len);
	out->failed |= clean.failed;
}

/* The size counts its own bytes. */
void tk_jfr_add_event(struct tk_buffer *out, struct tk_buffer *body)
{
	size_t size_len = 1;

	while ((body->len + size_len) >> 7 * size_len)
		size_len++;
	tk_jfr_add_integer(out, body->len + size_len);
	tk_buffer_add(out, body->data, body->len);
	out->failed |= body->failed;
	body->len = 0;
}

/* A tree of elements, whose words are the indexes of a table. */
struct metadata {
	struct tk_strings words;
	struct tk_buffer tree;
};

static void add_word(struct metadata *m, const char *word)
{
	uint32_t id = tk_strings_intern(&m->words, word, strlen(word));

	m->tree.failed |= !id;
	tk_jfr_add_integer(&m->tree, id);
}

struct attribute {
	const char *key;
	const char *value; /* NULL leaves it out */
};

static void add_element(struct metadata *m, const char *name, const struct attribute *attributes,
                        size_t children)
{
	size_t count = 0;

	for (const struct attribute *at = attributes; at->key; at++)
		count += at->value != NULL;
	add_word(m, name);
	tk_jfr_add_integer(&m->tree, count);
	for (const struct attribute *at = attributes; at->key; at++) {
		if (at->value) {
			add_word(m, at->key);
			add_word(m, at->value);
		}
	}
	tk_jfr_add_integer(&m->tree, children);
}

#define ATTRIBUTES(...) ((const struct attribute[]){ __VA_ARGS__, { 0 } })

static void add_annotation(struct metadata *m, enum tk_jfr_type_id type, const char *value)
{
	add_element(m, "annotation", ATTRIBUTES({ "class", tk_grouped(type).text }, { "value", value }),
	            0);
}

static void add_field(struct metadata *m, const struct field *field)
{
	bool is_array = field->type == TK_JFR_STACK_FRAME_TYPE;
	bool is_constant = field->type > TK_JFR_STRING_TYPE && !is_array;

	add_element(m, "field",
	            ATTRIBUTES({ "name", field->name }, { "class", tk_grouped(field->type).text },
	                       { "constantPool", is_constant ? "true" : NULL },
	                       { "dimension", is_array ? "1" : NULL }),
	            1 + !!field->annotation);
	add_annotation(m, TK_JFR_LABEL_ANNOTATION, field->name);
	if (field->annotation)
		add_annotation(m, field->annotation, field->unit);
}

static void add_type(struct metadata *m, enum tk_jfr_type_id id)
{
	const struct type *type = &types[id];
	bool is_annotation = id >= TK_JFR_CONTENT_ANNOTATION && !type->label;
	bool is_content = is_annotation && id >= TK_JFR_TIMESTAMP_ANNOTATION;
	bool is_simple =
		id == TK_JFR_SYMBOL_TYPE || id == TK_JFR_FRAME_KIND_TYPE || id == TK_JFR_THREAD_STATE_TYPE;
	const char *parent = type->label     ? "jdk.jfr.Event"
	                     : is_annotation ? "java.lang.annotation.Annotation"
	                                     : NULL;
	size_t count = 0;

	while (count < MOST_FIELDS && type->fields[count].name)
		count++;
	add_element(m, "class",
	            ATTRIBUTES({ "name", type->name }, { "id", tk_grouped(id).text },
	                       { "superType", parent }, { "simpleType", is_simple ? "true" : NULL }),
	            count + (type->label || is_content));
	for (size_t i = 0; i < count; i++)
		add_field(m, &type->fields[i]);
	if (type->label || is_content)
		add_annotation(m, is_content ? TK_JFR_CONTENT_ANNOTATION : TK_JFR_LABEL_ANNOTATION,
		               type->label);
}

void tk_jfr_add_metadata(struct tk_buffer *out)
{
	tk_auto(tk_buffer_clear) struct tk_buffer body = { 0 };
	struct metadata m = { 0 };

	add_element(&m, "root", ATTRIBUTES({ 0 }), 2);
	add_element(&m, "metadata", ATTRIBUTES({ 0 }), TK_JFR_TYPE_END - TK_JFR_BOOLEAN_TYPE);
	for (enum tk_jfr_type_id id = TK_JFR_BOOLEAN_TYPE; id < TK_JFR_TYPE_END; id++)
		add_type(&m, id);
	add_element(&m, "region", ATTRIBUTES({ "locale", "en" }, { "gmtOffset", "0" }), 0);
	tk_jfr_add_integers(&body, TK_JFR_METADATA_EVENT, 0, 0, 1, tk_strings_count(&m.words));
	for (uint32_t id = 0; id < tk_strings_count(&m.words); id++)
		tk_jfr_add_string(&body, tk_strings_get(&m.words, id));
	tk_buffer_add(&body, m.tree.data, m.tree.len);
	body.failed |= m.tree.failed;
	tk_jfr_add_event(out, &body);
	tk_strings_clear(&m.words);
	tk_buffer_clear(&m.tree);
}
