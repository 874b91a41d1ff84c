/* OTLP profiles over HTTP, with the field numbers of opentelemetry-proto 1.10 and 1.11. A request
 * has one dictionary, in which entry 0 of each table is empty. */
#include <inttypes.h>

#include "base/codec.h"
#include "format/pprof.h"
#include "net/protocol.h"
#include "profile/labels.h"
#include "profile/states.h"

#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

enum {
	REQUEST_RESOURCE_PROFILES = 1,
	REQUEST_DICTIONARY = 2,
	DICTIONARY_MAPPING = 1,
	DICTIONARY_LOCATION = 2,
	DICTIONARY_FUNCTION = 3,
	DICTIONARY_LINK = 4,
	DICTIONARY_STRING = 5,
	DICTIONARY_ATTRIBUTE = 6,
	DICTIONARY_STACK = 7,
	RESOURCE = 1,
	RESOURCE_SCOPE_PROFILES = 2,
	RESOURCE_ATTRIBUTE = 1,
	SCOPE = 1,
	SCOPE_PROFILE = 2,
	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_TIME = 3,
	PROFILE_DURATION = 4,
	PROFILE_PERIOD_TYPE = 5,
	PROFILE_PERIOD = 6,
	PROFILE_ID = 7,
	TYPE_NAME = 1,
	TYPE_UNIT = 2,
	SAMPLE_STACK = 1,
	SAMPLE_ATTRIBUTES = 2,
	SAMPLE_VALUES = 4,
	SAMPLE_TIMES = 5,
	STACK_LOCATIONS = 1,
	LOCATION_MAPPING = 1,
	LOCATION_LINE = 3,
	LOCATION_ATTRIBUTES = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_NAME = 1,
	FUNCTION_FILE = 3,
	MAPPING_FILE = 4,
	MAPPING_ATTRIBUTES = 5,
	LINK_TRACE = 1,
	LINK_SPAN = 2,
	PAIR_KEY = 1,
	PAIR_VALUE = 2,
	VALUE_TEXT = 1,
	VALUE_NUMBER = 3,
	ANSWER_PARTIAL_SUCCESS = 1,
	PARTIAL_REJECTED = 1,
	PARTIAL_MESSAGE = 2,
};

struct attribute {
	uint32_t key, text; /* of the writer's strings */
	uint64_t number;
};

struct types {
	struct tk_pprof_type value;
	struct tk_pprof_type period; /* zeroed for none */
	bool is_in_ticks;            /* so a value counts periods */
};

struct writer {
	const struct tk_batches *batches;
	const struct tk_flat *flat;
	const struct tk_profile *profile;
	struct tk_strings strings;
	TK_TABLE(struct attribute) attributes;
	struct tk_numbering stacks, frames, functions, binaries;
	/* From the outside in. */
	struct tk_buffer whole, outer, scope, body, message, part;
};

static void writer_clear(struct writer *w)
{
	struct tk_numbering *numberings[] = { &w->stacks, &w->frames, &w->functions, &w->binaries };
	struct tk_buffer *buffers[] = {
		&w->whole, &w->outer, &w->scope, &w->body, &w->message, &w->part
	};

	tk_strings_clear(&w->strings);
	tk_table_clear(&w->attributes);
	for (size_t i = 0; i < TK_COUNT(numberings); i++)
		tk_numbering_clear(numberings[i]);
	for (size_t i = 0; i < TK_COUNT(buffers); i++)
		tk_buffer_clear(buffers[i]);
}

static uint32_t string_of(struct writer *w, const char *text)
{
	uint32_t id = tk_strings_intern(&w->strings, text, strlen(text));

	w->whole.failed |= *text && !id;
	return id;
}

/* Adds it to the packed list in w->part, unless it has no value. */
static void add_attribute(struct writer *w, const char *key, const char *text, uint64_t number)
{
	if (!*key || (!*text && !number))
		return;
	struct attribute attribute = { string_of(w, key), 0, number };
	attribute.text = string_of(w, text);
	uint32_t id = attribute.key ? tk_table_intern(&w->attributes, &attribute) : 0;
	w->whole.failed |= !id;
	tk_buffer_add_uleb(&w->part, id);
}

/* As the semantic conventions have them. */
static const char *conventional(const char *key, bool is_pod)
{
	static const char *const names[][2] = { { TK_LABEL_SERVICE, "service.name" },
		                                    { TK_LABEL_HOST, "host.name" },
		                                    { TK_LABEL_CONTAINER, "container.name" } };

	if (is_pod && strcmp(key, TK_LABEL_POD) == 0)
		return "k8s.pod.name";
	if (is_pod && strcmp(key, TK_LABEL_NAMESPACE) == 0)
		return "k8s.namespace.name";
	for (size_t i = 0; i < TK_COUNT(names); i++) {
		if (strcmp(key, names[i][0]) == 0)
			return names[i][1];
	}
	return key;
}

static void put_resource(struct writer *w, uint32_t all)
{
	bool is_pod = tk_profile_find_label(w->profile, all, TK_LABEL_POD) &&
	              tk_profile_find_label(w->profile, all, TK_LABEL_NAMESPACE);

	for (uint32_t labels = all; labels; labels = w->profile->labels.at[labels].rest) {
		const struct tk_label *label = &w->profile->labels.at[labels];
		const char *key = tk_profile_text(w->profile, label->key);
		const char *name = conventional(key, is_pod);

		/* Keys must be unique, and one that is spelt out was meant. */
		if (name != key && tk_profile_find_label(w->profile, all, name))
			continue;
		tk_protobuf_put_text(&w->message, PAIR_KEY, name);
		tk_protobuf_put_text(&w->part, VALUE_TEXT, tk_profile_text(w->profile, label->value));
		tk_protobuf_put_bytes(&w->message, PAIR_VALUE, &w->part);
		tk_protobuf_put_bytes(&w->body, RESOURCE_ATTRIBUTE, &w->message);
	}
	tk_protobuf_put_bytes(&w->outer, RESOURCE, &w->body);
}

/* Pyroscope refuses a sample with several values, so each has one. A collector on an older version
 * of the protocol refuses that field, and so does not take the samples for others. */
static void put_sample(struct writer *w, const struct tk_flat_sample *flat, bool is_in_ticks)
{
	const struct tk_profile *profile = w->profile;
	const struct tk_sample *sample = flat->sample;
	const struct tk_thread *thread = &profile->threads.at[sample->thread];
	const struct tk_program *program = &profile->programs.at[thread->program];

	tk_protobuf_put(&w->message, SAMPLE_STACK, tk_number(&w->stacks, flat->step));
	add_attribute(w, "thread.name", tk_profile_text(profile, thread->name), 0);
	add_attribute(w, "thread.id", "", thread->tid);
	add_attribute(w, "process.executable.name", tk_profile_text(profile, program->name), 0);
	add_attribute(w, "process.pid", "", program->pid);
	for (uint32_t id = sample->labels; id; id = profile->labels.at[id].rest)
		add_attribute(w, tk_profile_text(profile, profile->labels.at[id].key),
		              tk_profile_text(profile, profile->labels.at[id].value), 0);
	tk_protobuf_put_bytes(&w->message, SAMPLE_ATTRIBUTES, &w->part);
	tk_buffer_add_uleb(&w->part, is_in_ticks ? sample->ticks : sample->weight);
	tk_protobuf_put_bytes(&w->message, SAMPLE_VALUES, &w->part);
	tk_buffer_add_uint(&w->part, w->batches->start_unix_ns + sample->time_ns, 8);
	tk_protobuf_put_bytes(&w->message, SAMPLE_TIMES, &w->part);
	tk_protobuf_put_bytes(&w->body, PROFILE_SAMPLE, &w->message);
}

/* CPU time and waiting go as OpenTelemetry's own profiler sends them, since backends know them by
 * that. Any other type needs a period, from whose type Pyroscope takes the profile's name. */
static struct types types_of(const struct tk_profile *profile, uint32_t metric)
{
	const struct tk_metric *row = &profile->metrics.at[metric];
	struct tk_pprof_type type = tk_pprof_type_of(profile, metric);
	struct types types = { type, tk_pprof_period_type(type) };

	if (row->kind == TK_METRIC_CPU_TIME && type.period > 1 && !row->has_mixed_rates &&
	    strcmp(type.name, "cpu") == 0)
		return (struct types){ { TK_METRIC_SAMPLES, "count" }, type, .is_in_ticks = true };
	if (row->kind == TK_METRIC_WAITING && strcmp(type.name, tk_mode_names[TK_MODE_OFF_CPU]) == 0)
		return (struct types){ { "off_cpu", TK_UNIT_TIME } };
	types.period.period = types.period.period ?: 1;
	return types;
}

static void put_type(struct writer *w, unsigned field, const struct tk_pprof_type *type)
{
	tk_protobuf_put(&w->message, TYPE_NAME, string_of(w, type->name));
	tk_protobuf_put(&w->message, TYPE_UNIT, string_of(w, type->unit));
	tk_protobuf_put_bytes(&w->body, field, &w->message);
}

static void put_series(struct writer *w, const struct tk_series *series)
{
	struct types types = types_of(w->profile, series->metric);
	uint64_t first_ns =
		w->batches->start_unix_ns + w->flat->samples.at[series->first].sample->time_ns;
	uint64_t start_ns = TK_MIN(first_ns, series->start_unix_ns);
	uint8_t id[16];

	put_resource(w, series->program_labels);
	tk_protobuf_put_text(&w->message, SCOPE_NAME, "takibi");
	tk_protobuf_put_text(&w->message, SCOPE_VERSION, TK_VERSION);
	tk_protobuf_put_bytes(&w->scope, SCOPE, &w->message);
	put_type(w, PROFILE_SAMPLE_TYPE, &types.value);
	for (size_t i = series->first; i < series->end; i++)
		put_sample(w, &w->flat->samples.at[i], types.is_in_ticks);
	tk_protobuf_put_64_bits(&w->body, PROFILE_TIME, start_ns);
	tk_protobuf_put(&w->body, PROFILE_DURATION,
	                series->start_unix_ns + series->duration_ns - start_ns);
	if (types.period.name)
		put_type(w, PROFILE_PERIOD_TYPE, &types.period);
	tk_protobuf_put(&w->body, PROFILE_PERIOD, types.period.period);
	tk_series_id(w->batches, series, id);
	tk_buffer_add(&w->part, id, sizeof(id));
	tk_protobuf_put_bytes(&w->body, PROFILE_ID, &w->part);
	tk_protobuf_put_bytes(&w->scope, SCOPE_PROFILE, &w->body);
	tk_protobuf_put_bytes(&w->outer, RESOURCE_SCOPE_PROFILES, &w->scope);
	tk_protobuf_put_bytes(&w->whole, REQUEST_RESOURCE_PROFILES, &w->outer);
}

static const char *frame_type(uint32_t kind)
{
	switch (kind) {
	case TK_KIND_KERNEL:
		return "kernel";
	case TK_KIND_RUBY:
		return "ruby";
	case TK_KIND_PYTHON:
		return "cpython";
	case TK_KIND_JAVASCRIPT:
		return "v8js";
	case TK_KIND_JAVA:
		return "jvm";
	case TK_KIND_NATIVE:
		return "native";
	default:
		/* Generated code of an unknown runtime, and frames that only say something. */
		return "";
	}
}

static void put_location(struct writer *w, uint32_t id)
{
	const struct tk_frame *frame = &w->profile->frames.at[id];
	const struct tk_function *function = &w->profile->functions.at[frame->function];

	tk_protobuf_put(&w->message, LOCATION_MAPPING, tk_number(&w->binaries, function->binary));
	tk_protobuf_put(&w->part, LINE_FUNCTION,
	                1 + tk_number_by(&w->functions, tk_map_pair(function->name, frame->file), id));
	tk_protobuf_put(&w->part, LINE_NUMBER, frame->line);
	tk_protobuf_put_bytes(&w->message, LOCATION_LINE, &w->part);
	add_attribute(w, "profile.frame.type", frame_type(function->kind), 0);
	if (w->part.len)
		tk_protobuf_put_bytes(&w->message, LOCATION_ATTRIBUTES, &w->part);
	tk_protobuf_put_bytes(&w->outer, DICTIONARY_LOCATION, &w->message);
}

static void put_code(struct writer *w)
{
	const struct tk_profile *profile = w->profile;

	for (size_t i = 1; i < w->stacks.ids.len; i++) {
		for (uint32_t step = w->stacks.ids.at[i]; step; step = tk_flat_caller(w->flat, step))
			tk_buffer_add_uleb(&w->part,
			                   1 + tk_number(&w->frames, tk_flat_frame_id(w->flat, step)));
		tk_protobuf_put_bytes(&w->message, STACK_LOCATIONS, &w->part);
		tk_protobuf_put_bytes(&w->outer, DICTIONARY_STACK, &w->message);
	}
	for (size_t i = 0; i < w->frames.ids.len; i++)
		put_location(w, w->frames.ids.at[i]);
	for (size_t i = 0; i < w->functions.ids.len; i++) {
		const struct tk_frame *frame = &profile->frames.at[w->functions.ids.at[i]];

		tk_protobuf_put(&w->message, FUNCTION_NAME,
		                string_of(w, tk_profile_function_name(profile, frame->function)));
		tk_protobuf_put(&w->message, FUNCTION_FILE,
		                string_of(w, tk_profile_text(profile, frame->file)));
		tk_protobuf_put_bytes(&w->outer, DICTIONARY_FUNCTION, &w->message);
	}
	for (size_t i = 1; i < w->binaries.ids.len; i++) {
		const struct tk_binary *binary = &profile->binaries.at[w->binaries.ids.at[i]];

		tk_protobuf_put(&w->message, MAPPING_FILE,
		                string_of(w, tk_profile_text(profile, binary->path)));
		add_attribute(w, "process.executable.build_id.gnu",
		              tk_profile_text(profile, binary->build_id), 0);
		tk_protobuf_put_bytes(&w->message, MAPPING_ATTRIBUTES, &w->part);
		tk_protobuf_put_bytes(&w->outer, DICTIONARY_MAPPING, &w->message);
	}
}

static void put_dictionary(struct writer *w)
{
	static const uint8_t zeros[TRACE_ID_SIZE];

	for (unsigned table = DICTIONARY_MAPPING; table <= DICTIONARY_STACK; table++) {
		/* The empty link has ids of their full lengths. */
		if (table == DICTIONARY_LINK) {
			tk_buffer_add(&w->part, zeros, TRACE_ID_SIZE);
			tk_protobuf_put_bytes(&w->message, LINK_TRACE, &w->part);
			tk_buffer_add(&w->part, zeros, SPAN_ID_SIZE);
			tk_protobuf_put_bytes(&w->message, LINK_SPAN, &w->part);
		}
		tk_protobuf_put_bytes(&w->outer, table, &w->message);
	}
	put_code(w);
	for (size_t id = 1; id < w->attributes.len; id++) {
		const struct attribute *attribute = &w->attributes.at[id];

		tk_protobuf_put(&w->message, PAIR_KEY, attribute->key);
		if (attribute->text)
			tk_protobuf_put_text(&w->part, VALUE_TEXT,
			                     tk_strings_get(&w->strings, attribute->text));
		else
			tk_protobuf_put(&w->part, VALUE_NUMBER, attribute->number);
		tk_protobuf_put_bytes(&w->message, PAIR_VALUE, &w->part);
		tk_protobuf_put_bytes(&w->outer, DICTIONARY_ATTRIBUTE, &w->message);
	}
	for (uint32_t id = 1; id < tk_strings_count(&w->strings); id++)
		tk_protobuf_put_text(&w->outer, DICTIONARY_STRING, tk_strings_get(&w->strings, id));
	tk_protobuf_put_bytes(&w->whole, REQUEST_DICTIONARY, &w->outer);
}

static size_t encode(const struct tk_batches *batches, size_t first, size_t end,
                     struct tk_buffer *body)
{
	tk_auto(writer_clear) struct writer w = { batches, &batches->flat, batches->flat.lens.profile };

	tk_number(&w.stacks, 0);
	tk_number(&w.binaries, 0);
	for (struct tk_series series; first < end; first = series.end) {
		series = tk_batches_series(batches, first, end);
		put_series(&w, &series);
	}
	put_dictionary(&w);
	body->failed |= w.whole.failed || w.stacks.failed || w.frames.failed || w.functions.failed ||
	                w.binaries.failed || !tk_codec_gzip.compress(w.whole.data, w.whole.len, body);
	return w.whole.len;
}

/* A message without a count is only a warning. */
static bool is_partial(struct tk_reader answer, struct tk_error *err)
{
	struct tk_reader partial = tk_reader_of(NULL, 0);
	struct tk_reader message = partial;
	uint64_t rejected = 0;

	for (struct tk_protobuf_field field; tk_protobuf_next(&answer, &field);)
		partial = field.id == ANSWER_PARTIAL_SUCCESS ? field.bytes : partial;
	for (struct tk_protobuf_field field; tk_protobuf_next(&partial, &field);) {
		rejected = field.id == PARTIAL_REJECTED ? field.number : rejected;
		message = field.id == PARTIAL_MESSAGE ? field.bytes : message;
	}
	tk_error_set(err, 0, "it refused %" PRIu64 " of the profiles: %.*s", rejected, (int)message.len,
	             message.len ? (const char *)message.data : "");
	return rejected;
}

const struct tk_protocol tk_protocol_otlp = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.headers = (const char *const[]){ "Content-Type: application/x-protobuf",
	                                  "Content-Encoding: gzip", NULL },
	.encode = encode,
	.is_partial = is_partial,
};
