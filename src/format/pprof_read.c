/* Reading pprof. Its messages come in any order, so there is a pass for each kind. */
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "format/pprof.h"
#include "format/pprof_types.h"
#include "format/protobuf.h"
#include "format/text_read.h"
#include "profile/states.h"

struct reading {
	struct tk_profile *profile;
	struct tk_reader whole;
	tk_ids strings; /* the profile's, by the file's index */
	TK_VEC(struct tk_reader) messages;
	struct tk_map mappings, functions; /* to an index of those, plus 1 */
	struct tk_map locations;
	TK_VEC(uint64_t) numbers;
	struct tk_pprof_types types;
	bool is_bad;
};

static void reading_clear(struct reading *r)
{
	tk_vec_clear(&r->strings);
	tk_vec_clear(&r->messages);
	tk_map_clear(&r->mappings);
	tk_map_clear(&r->functions);
	tk_map_clear(&r->locations);
	tk_vec_clear(&r->numbers);
}

static bool next_of(struct tk_reader *r, uint64_t id, struct tk_protobuf_field *field)
{
	while (tk_protobuf_next(r, field)) {
		if (field->id == id)
			return true;
	}
	return false;
}

static uint64_t number_in(struct tk_reader message, uint64_t id)
{
	struct tk_protobuf_field field;

	return next_of(&message, id, &field) ? field.number : 0;
}

static uint32_t string_in(struct reading *r, struct tk_reader message, uint64_t id)
{
	uint64_t index = number_in(message, id);

	r->is_bad |= index >= r->strings.len;
	return index < r->strings.len ? r->strings.at[index] : 0;
}

static const char *text_in(struct reading *r, struct tk_reader message, uint64_t id)
{
	return tk_profile_text(r->profile, string_in(r, message, id));
}

/* They may be packed. */
static void list_numbers(struct reading *r, struct tk_reader message, uint64_t id)
{
	struct tk_protobuf_field field;

	for (r->numbers.len = 0; next_of(&message, id, &field);) {
		r->profile->failed |= !field.has_bytes && !tk_vec_push(&r->numbers, field.number);
		while (tk_reader_left(&field.bytes) && !r->profile->failed)
			r->profile->failed = !tk_vec_push(&r->numbers, tk_read_uleb(&field.bytes));
		r->is_bad |= field.bytes.bad;
	}
	r->is_bad |= message.bad;
}

/* Its table of strings begins with an empty one. */
bool tk_pprof_recognises(struct tk_reader bytes)
{
	struct tk_reader types = bytes;
	struct tk_protobuf_field field;

	return next_of(&types, TK_PPROF_SAMPLE_TYPE, &field) && field.has_bytes &&
	       next_of(&bytes, TK_PPROF_STRING, &field) && field.has_bytes && !field.bytes.len;
}

static void index_messages(struct reading *r)
{
	struct tk_reader rest = r->whole;

	for (struct tk_protobuf_field field; !r->profile->failed && tk_protobuf_next(&rest, &field);) {
		const char *text = (const char *)field.bytes.data;

		if (field.id == TK_PPROF_STRING)
			r->profile->failed =
				!tk_vec_push(&r->strings, tk_strings_intern(&r->profile->strings, text,
			                                                text ? field.bytes.len : 0));
		else if (field.id == TK_PPROF_MAPPING || field.id == TK_PPROF_FUNCTION)
			r->profile->failed =
				!tk_vec_push(&r->messages, field.bytes) ||
				!tk_map_put(field.id == TK_PPROF_MAPPING ? &r->mappings : &r->functions,
			                number_in(field.bytes, TK_PPROF_ID), r->messages.len);
	}
	r->is_bad |= rest.bad;
}

static struct tk_reader message_for(struct reading *r, const struct tk_map *index, uint64_t id)
{
	uint64_t place = tk_map_get(index, id);

	r->is_bad |= id && !place;
	return place ? r->messages.at[place - 1] : tk_reader_of(NULL, 0);
}

static struct tk_pprof_type type_in(struct reading *r, struct tk_reader message)
{
	return (struct tk_pprof_type){ text_in(r, message, TK_PPROF_TYPE_NAME),
		                           text_in(r, message, TK_PPROF_TYPE_UNIT) };
}

static bool read_types(struct reading *r, struct tk_error *err)
{
	struct tk_pprof_types *types = &r->types;
	struct tk_reader rest = r->whole;
	struct tk_protobuf_field field;

	while (next_of(&rest, TK_PPROF_SAMPLE_TYPE, &field)) {
		if (types->count == TK_PPROF_MOST_TYPES)
			return tk_fail(err, 0, "it has more than %d sample types, which is takibi's limit",
			               TK_PPROF_MOST_TYPES);
		types->at[types->count++].type = type_in(r, field.bytes);
	}
	rest = r->whole;
	types->rate = type_in(r, next_of(&rest, TK_PPROF_PERIOD_TYPE, &field) ? field.bytes
	                                                                      : tk_reader_of(NULL, 0));
	types->rate.period = number_in(r->whole, TK_PPROF_PERIOD);
	if (!(r->is_bad |= !types->count))
		tk_pprof_add_metrics(types, text_in(r, r->whole, TK_PPROF_DEFAULT_TYPE), r->profile);
	return true;
}

static void read_facts(struct reading *r)
{
	struct tk_profile *profile = r->profile;

	tk_profile_set_number(profile, TK_FACT_STACKS_AS_GIVEN, 1);
	tk_profile_set_number(profile, TK_FACT_START_UNIX, number_in(r->whole, TK_PPROF_TIME));
	tk_profile_set_number(profile, TK_FACT_DURATION, number_in(r->whole, TK_PPROF_DURATION));
	tk_profile_set_text(profile, TK_FACT_TARGET, text_in(r, r->whole, TK_PPROF_COMMENT));
}

static uint32_t add_frame(struct reading *r, struct tk_reader line, uint32_t binary, uint32_t outer)
{
	struct tk_profile *profile = r->profile;
	struct tk_reader function =
		message_for(r, &r->functions, number_in(line, TK_PPROF_LINE_FUNCTION));
	uint32_t name =
		string_in(r, function, TK_PPROF_FUNCTION_NAME) ?: tk_profile_string(profile, "[unknown]");
	uint32_t kind = tk_kind_of_label(tk_slice_of(tk_profile_text(profile, name)),
	                                 profile->binaries.at[binary].kind);
	uint32_t id =
		tk_profile_intern(profile, functions, .name = name, .binary = binary, .kind = kind);

	return tk_profile_intern(
		profile, frames, .function = id, .file = string_in(r, function, TK_PPROF_FUNCTION_FILE),
		.line = (uint32_t)number_in(line, TK_PPROF_LINE_NUMBER), .inlined_into = outer);
}

/* Its lines come innermost first. */
static void read_location(struct reading *r, struct tk_reader message)
{
	struct tk_profile *profile = r->profile;
	struct tk_reader mapping =
		message_for(r, &r->mappings, number_in(message, TK_PPROF_LOCATION_MAPPING));
	struct tk_binary row = { string_in(r, mapping, TK_PPROF_MAPPING_FILE),
		                     string_in(r, mapping, TK_PPROF_MAPPING_BUILD_ID) };
	tk_auto(tk_vec_clear) TK_VEC(struct tk_reader) lines = { 0 };
	struct tk_reader rest = message;
	uint32_t frame = 0;

	row.kind = tk_starts_with(tk_profile_text(profile, row.path), "[kernel") ? TK_KIND_KERNEL
	                                                                         : TK_KIND_NATIVE;
	uint32_t binary =
		row.path ? tk_profile_checked(profile, tk_table_intern(&profile->binaries, &row)) : 0;
	for (struct tk_protobuf_field field; next_of(&rest, TK_PPROF_LOCATION_LINE, &field);)
		profile->failed |= !tk_vec_push(&lines, field.bytes);
	while (lines.len)
		frame = add_frame(r, lines.at[--lines.len], binary, frame);
	if (!frame) {
		uint64_t file_off = number_in(message, TK_PPROF_LOCATION_ADDRESS) -
		                    number_in(mapping, TK_PPROF_MAPPING_START) +
		                    number_in(mapping, TK_PPROF_MAPPING_OFFSET);
		uint32_t function = tk_profile_unnamed_function(profile, binary, file_off);

		frame = tk_profile_intern(profile, frames, .function = function);
	}
	uint32_t location = tk_profile_intern(profile, locations, .frame = frame);
	profile->failed |=
		!location || !tk_map_put(&r->locations, number_in(message, TK_PPROF_ID), location);
}

static void read_labels(struct reading *r, struct tk_reader message, struct tk_sample *sample)
{
	struct tk_profile *profile = r->profile;
	struct tk_thread thread = { .name = tk_profile_string(profile, "pprof") };
	struct tk_program program = { .name = thread.name };

	for (struct tk_protobuf_field field; next_of(&message, TK_PPROF_SAMPLE_LABEL, &field);) {
		const char *key = text_in(r, field.bytes, TK_PPROF_LABEL_KEY);
		uint32_t value = string_in(r, field.bytes, TK_PPROF_LABEL_TEXT);

		if (strcmp(key, TK_PPROF_THREAD) == 0 && value)
			thread.name = value;
		else if (strcmp(key, TK_PPROF_TID) == 0 || strcmp(key, TK_PPROF_PID) == 0)
			*(strcmp(key, TK_PPROF_TID) ? &program.pid : &thread.tid) =
				(uint32_t)number_in(field.bytes, TK_PPROF_LABEL_NUMBER);
		else if (strcmp(key, TK_PPROF_STATE) == 0 && r->types.has_states)
			sample->state = tk_state_named(tk_profile_text(profile, value));
		else if (*key && value)
			sample->labels = tk_profile_intern(profile, labels, sample->labels,
			                                   tk_profile_string(profile, key), value);
	}
	thread.program = tk_profile_checked(profile, tk_table_intern(&profile->programs, &program));
	sample->thread = tk_profile_checked(profile, tk_table_intern(&profile->threads, &thread));
}

/* One that pprof has subtracted can be negative. */
static void add_samples(struct reading *r, struct tk_sample sample, const uint64_t *values)
{
	uint64_t state = sample.state;

	for (size_t i = 0; i < r->types.count; i++) {
		if (!(sample.metric = r->types.at[i].metric) || (int64_t)values[i] <= 0)
			continue;
		enum tk_mode mode = tk_metric_mode(&r->profile->metrics.at[sample.metric]);
		sample.weight = values[i];
		sample.ticks = tk_pprof_ticks(&r->types, i, values);
		sample.state = tk_mode_has(mode, state) ? state
		               : mode == TK_MODE_CPU    ? TK_STATE_RUNNING
		                                        : TK_STATE_BLOCKED;
		r->profile->failed |= !tk_vec_push(&r->profile->samples, sample);
	}
}

static void read_sample(struct reading *r, struct tk_reader message)
{
	struct tk_profile *profile = r->profile;
	struct tk_sample sample = { 0 };
	uint64_t values[TK_PPROF_MOST_TYPES];

	list_numbers(r, message, TK_PPROF_SAMPLE_VALUE);
	if ((r->is_bad |= r->numbers.len < r->types.count))
		return;
	memcpy(values, r->numbers.at, r->types.count * sizeof(*values));
	for (list_numbers(r, message, TK_PPROF_SAMPLE_LOCATION); r->numbers.len && !r->is_bad;) {
		uint32_t location = (uint32_t)tk_map_get(&r->locations, r->numbers.at[--r->numbers.len]);

		if (!(r->is_bad = !location))
			sample.stack =
				tk_profile_intern(profile, stacks, .caller = sample.stack, .location = location);
	}
	read_labels(r, message, &sample);
	add_samples(r, sample, values);
}

enum tk_read_result tk_pprof_read(struct tk_profile *empty, struct tk_reader bytes,
                                  struct tk_error *err)
{
	tk_auto(reading_clear) struct reading r = { empty, bytes };
	struct tk_reader rest = bytes;
	struct tk_protobuf_field field;

	index_messages(&r);
	if (!read_types(&r, err))
		return TK_READ_FAILED;
	read_facts(&r);
	while (!r.is_bad && !empty->failed && next_of(&rest, TK_PPROF_LOCATION, &field))
		read_location(&r, field.bytes);
	for (rest = bytes; !r.is_bad && !empty->failed && next_of(&rest, TK_PPROF_SAMPLE, &field);)
		read_sample(&r, field.bytes);
	if (!r.is_bad && !empty->failed)
		return TK_READ_WHOLE;
	tk_error_set(err, 0,
	             empty->failed ? "out of memory" : "this pprof profile is damaged, or cut short");
	return TK_READ_FAILED;
}
