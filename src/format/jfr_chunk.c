#include "format/jfr_chunk.h"

#include "base/text.h"
#include "base/util.h"
#include "format/jfr_layout.h"

/* Of values within values, and of the metadata's elements. */
#define DEEPEST 32
/* The JVM's own limit for a name. */
#define LONGEST_TEXT UINT16_MAX
#define BUDGET_PER_BYTE 64

enum encoding {
	FIELDS,
	BYTE,
	INTEGER,
	FLOAT,
	DOUBLE,
	STRING,
};

void tk_jfr_chunk_clear(struct tk_jfr_chunk *chunk)
{
	for (size_t i = 0; i < chunk->types.len; i++)
		tk_map_clear(&chunk->types.at[i].constants);
	tk_vec_clear(&chunk->types);
	tk_vec_clear(&chunk->fields);
	tk_map_clear(&chunk->by_id);
	tk_buffer_clear(&chunk->texts);
	tk_vec_clear(&chunk->starts);
	*chunk = (struct tk_jfr_chunk){ 0 };
}

/* As LEB128, but that the ninth byte has 8 bits and is the last. */
static uint64_t read_integer(struct tk_reader *r)
{
	uint64_t number = 0;

	for (unsigned shift = 0; shift < 56; shift += 7) {
		uint8_t byte = tk_read_u8(r);

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	return number | (uint64_t)tk_read_u8(r) << 56;
}

/* Of things that take at least a byte each. */
static uint64_t read_count(struct tk_reader *r)
{
	uint64_t count = read_integer(r);

	if (count > tk_reader_left(r))
		tk_reader_spoil(r);
	return r->bad ? 0 : count;
}

static bool spend(struct tk_jfr_chunk *chunk, struct tk_reader *r, uint64_t amount)
{
	if (amount > chunk->budget)
		tk_reader_spoil(r);
	chunk->budget -= TK_MIN(amount, chunk->budget);
	chunk->is_bad |= r->bad;
	return !r->bad;
}

static void add_character(struct tk_buffer *text, uint32_t point)
{
	for (uint32_t bytes = tk_utf8_encode(point); bytes; bytes >>= 8)
		tk_buffer_add_uint(text, bytes, 1);
}

/* Adds it to `text` unless that is NULL. One that lies in the pool is returned as that constant. */
static struct tk_jfr_value read_string(struct tk_jfr_chunk *chunk, struct tk_reader *r,
                                       struct tk_buffer *text)
{
	uint8_t form = tk_read_u8(r);

	if (form == TK_JFR_POOLED)
		return (struct tk_jfr_value){ read_integer(r), 0, chunk->string_type, true };
	if (form > TK_JFR_LATIN1)
		tk_reader_spoil(r);
	uint64_t len = form > TK_JFR_POOLED ? read_count(r) : 0;
	if (form != TK_JFR_CHARS && (!text || form == TK_JFR_UTF8)) {
		const uint8_t *bytes = tk_read_bytes(r, len);

		if (text && bytes && spend(chunk, r, TK_MIN(len, LONGEST_TEXT)))
			tk_buffer_add(text, bytes, TK_MIN(len, LONGEST_TEXT));
		len = 0;
	}
	for (uint32_t i = 0, high = 0; i < len && spend(chunk, r, 1); i++) {
		uint32_t unit = form == TK_JFR_CHARS ? (uint16_t)read_integer(r) : tk_read_u8(r);
		bool is_high = unit >> 10 == 0xd800 >> 10;

		if (high && unit >> 10 == 0xdc00 >> 10)
			unit = 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff));
		if (text && !is_high && i < LONGEST_TEXT)
			add_character(text, unit);
		high = is_high ? unit : 0;
	}
	return (struct tk_jfr_value){ 0 };
}

static void read_fields(struct tk_jfr_chunk *chunk, uint32_t type, struct tk_reader *r,
                        struct tk_jfr_record *record, unsigned depth);

/* NOLINTBEGIN(misc-no-recursion): to a depth of DEEPEST */
static struct tk_jfr_value read_value(struct tk_jfr_chunk *chunk, uint32_t type, bool is_constant,
                                      struct tk_reader *r, unsigned depth)
{
	struct tk_jfr_value value = { 0, r->pos, type, is_constant };
	enum encoding encoding = is_constant ? INTEGER : chunk->types.at[type].encoding;

	if (depth > DEEPEST || (!type && !is_constant))
		tk_reader_spoil(r);
	if (!spend(chunk, r, 1))
		return (struct tk_jfr_value){ 0 };
	if (encoding == INTEGER)
		value.number = read_integer(r);
	else if (encoding == BYTE)
		value.number = tk_read_u8(r);
	else if (encoding == STRING)
		read_string(chunk, r, NULL);
	else if (encoding == FIELDS)
		read_fields(chunk, type, r, NULL, depth + 1);
	else
		tk_reader_skip(r, encoding == FLOAT ? sizeof(float) : sizeof(double));
	return value;
}

static void read_fields(struct tk_jfr_chunk *chunk, uint32_t type, struct tk_reader *r,
                        struct tk_jfr_record *record, unsigned depth)
{
	const struct tk_jfr_type *layout = &chunk->types.at[type];

	for (uint32_t i = 0; i < layout->field_count && spend(chunk, r, 1); i++) {
		const struct tk_jfr_field *field = &chunk->fields.at[layout->first_field + i];
		struct tk_jfr_value value = { .type = field->type };

		if (field->is_array) {
			value.number = read_count(r);
			value.pos = r->pos;
			for (uint64_t item = 0; item < value.number && !r->bad; item++)
				read_value(chunk, field->type, field->is_constant, r, depth);
		} else {
			value = read_value(chunk, field->type, field->is_constant, r, depth);
		}
		if (record)
			record->of[field->name] = value;
	}
	chunk->is_bad |= r->bad;
}
/* NOLINTEND(misc-no-recursion) */

void tk_jfr_read_record(struct tk_jfr_chunk *chunk, uint32_t type, struct tk_reader *r,
                        struct tk_jfr_record *record)
{
	*record = (struct tk_jfr_record){ 0 };
	if (spend(chunk, r, 1))
		read_fields(chunk, type, r, record, 0);
}

size_t tk_jfr_position(const struct tk_jfr_chunk *chunk, struct tk_jfr_value value)
{
	return value.is_constant ? tk_map_get(&chunk->types.at[value.type].constants, value.number)
	                         : value.pos;
}

void tk_jfr_open(struct tk_jfr_chunk *chunk, struct tk_jfr_value value,
                 struct tk_jfr_record *record)
{
	struct tk_reader r = tk_reader_at(&chunk->bytes, tk_jfr_position(chunk, value));

	tk_jfr_read_record(chunk, r.pos ? value.type : 0, &r, record);
}

const char *tk_jfr_text(struct tk_jfr_chunk *chunk, struct tk_jfr_value value,
                        struct tk_buffer *text)
{
	text->len = 0;
	for (unsigned depth = 0; depth < DEEPEST; depth++) {
		const struct tk_jfr_type *type = &chunk->types.at[value.type];
		struct tk_reader r = tk_reader_at(&chunk->bytes, tk_jfr_position(chunk, value));

		if (r.pos && type->encoding == STRING) {
			value = read_string(chunk, &r, text);
		} else if (r.pos && type->field_count == 1) {
			const struct tk_jfr_field *only = &chunk->fields.at[type->first_field];

			value = read_value(chunk, only->type, only->is_constant, &r, 0);
		} else {
			break;
		}
	}
	chunk->failed |= text->failed;
	return tk_buffer_string(text);
}

bool tk_jfr_next_event(struct tk_jfr_chunk *chunk, struct tk_jfr_event *event)
{
	size_t start = event->fields.len ?: TK_JFR_HEADER_SIZE;
	struct tk_reader r = tk_reader_at(&chunk->bytes, start);

	if (chunk->is_bad || chunk->failed || !tk_reader_left(&r))
		return false;
	uint64_t size = read_integer(&r);
	event->type_id = read_integer(&r);
	if ((chunk->is_bad = r.bad || size > r.len - start || start + size < r.pos))
		return false;
	r.len = start + size;
	event->type = (uint32_t)tk_map_get(&chunk->by_id, event->type_id);
	event->fields = r;
	return true;
}

static enum tk_jfr_name field_named(const char *name)
{
	static const char *const names[TK_JFR_NAME_COUNT][3] = {
		[TK_JFR_START_TIME] = { "startTime" },
		[TK_JFR_DURATION] = { "duration", "samplingPeriod" },
		[TK_JFR_THREAD] = { "eventThread", "sampledThread" },
		[TK_JFR_STACK_TRACE] = { "stackTrace" },
		[TK_JFR_STATE] = { "state" },
		[TK_JFR_CLASS] = { "objectClass", "monitorClass", "parkedClass" },
		[TK_JFR_ADDRESS] = { "address" },
		[TK_JFR_PATH] = { "path" },
		[TK_JFR_WEIGHT] = { "weight" },
		[TK_JFR_ALLOCATION_SIZE] = { "allocationSize" },
		[TK_JFR_TLAB_SIZE] = { "tlabSize" },
		[TK_JFR_SAMPLES] = { "samples", "lostSamples" },
		[TK_JFR_UNIT] = { "unit" },
		[TK_JFR_KIND] = { "kind" },
		[TK_JFR_ID] = { "id" },
		[TK_JFR_NAME] = { "name" },
		[TK_JFR_VALUE] = { "value" },
		[TK_JFR_PID] = { "pid" },
		[TK_JFR_JAVA_ARGUMENTS] = { "javaArguments" },
		[TK_JFR_OS_NAME] = { "osName" },
		[TK_JFR_OS_THREAD_ID] = { "osThreadId" },
		[TK_JFR_JAVA_NAME] = { "javaName" },
		[TK_JFR_TRUNCATED] = { "truncated" },
		[TK_JFR_FRAMES] = { "frames" },
		[TK_JFR_METHOD] = { "method" },
		[TK_JFR_LINE_NUMBER] = { "lineNumber" },
		[TK_JFR_TYPE] = { "type" },
		[TK_JFR_DESCRIPTOR] = { "descriptor" },
	};

	for (enum tk_jfr_name id = 0; id < TK_JFR_NAME_COUNT; id++) {
		for (size_t i = 0; i < TK_COUNT(names[id]) && names[id][i]; i++) {
			if (strcmp(name, names[id][i]) == 0)
				return id;
		}
	}
	return TK_JFR_IGNORED;
}

static enum encoding encoding_of(const char *name)
{
	static const struct {
		const char *name;
		enum encoding encoding;
	} plain[] = {
		{ "boolean", BYTE },  { "byte", BYTE },     { "char", INTEGER },
		{ "short", INTEGER }, { "int", INTEGER },   { "long", INTEGER },
		{ "float", FLOAT },   { "double", DOUBLE }, { "java.lang.String", STRING },
	};

	for (size_t i = 0; i < TK_COUNT(plain); i++) {
		if (strcmp(name, plain[i].name) == 0)
			return plain[i].encoding;
	}
	return FIELDS;
}

/* The metadata is a tree of elements, as XML has, whose names and values are in a table. */
static const char *read_word(const struct tk_jfr_chunk *chunk, struct tk_reader *r)
{
	uint64_t index = read_integer(r);

	if (index >= chunk->starts.len)
		tk_reader_spoil(r);
	return (const char *)chunk->texts.data + (r->bad ? 0 : chunk->starts.at[index]);
}

static void read_element(struct tk_jfr_chunk *chunk, struct tk_reader *r)
{
	const char *element = read_word(chunk, r);
	const char *name = (const char *)chunk->texts.data;
	struct tk_jfr_field field = { 0 };

	for (uint64_t count = read_count(r); count; count--) {
		const char *key = read_word(chunk, r);
		const char *value = read_word(chunk, r);

		if (strcmp(key, "name") == 0)
			name = value;
		else if (strcmp(key, "id") == 0 || strcmp(key, "class") == 0)
			field.type_id = strnlen(value, 32) < 32 ? strtoull(value, NULL, 10) : 0;
		field.is_constant |= strcmp(key, "constantPool") == 0;
		field.is_array |= strcmp(key, "dimension") == 0 && strcmp(value, "0") != 0;
	}
	if (strcmp(element, "class") == 0) {
		struct tk_jfr_type type = { field.type_id,
			                        (uint32_t)(name - (const char *)chunk->texts.data),
			                        (uint32_t)chunk->fields.len, .encoding = encoding_of(name) };

		chunk->string_type = type.encoding == STRING ? chunk->types.len : chunk->string_type;
		chunk->failed |= !tk_vec_push(&chunk->types, type) ||
		                 !tk_map_put(&chunk->by_id, type.id, chunk->types.len - 1);
	} else if (strcmp(element, "field") == 0 && chunk->types.len > 1) {
		field.name = field_named(name);
		chunk->failed |= !tk_vec_push(&chunk->fields, field);
		chunk->types.at[chunk->types.len - 1].field_count += !chunk->failed;
	}
}

/* A class has only its own fields within it, so the order of the elements says enough. */
static void read_metadata(struct tk_jfr_chunk *chunk, struct tk_reader r)
{
	read_integer(&r); /* its size */
	if (read_integer(&r) != TK_JFR_METADATA_EVENT)
		tk_reader_spoil(&r);
	for (int i = 0; i < 3; i++)
		read_integer(&r); /* its time, its duration and its number */
	tk_buffer_add_uint(&chunk->texts, 0, 1);
	for (uint64_t count = read_count(&r); count && !r.bad && !chunk->failed; count--) {
		chunk->failed =
			chunk->texts.len > INT32_MAX || !tk_vec_push(&chunk->starts, chunk->texts.len);
		read_string(chunk, &r, &chunk->texts);
		tk_buffer_add_uint(&chunk->texts, 0, 1);
	}
	chunk->failed |= chunk->texts.failed || !tk_vec_resize(&chunk->types, 1);
	for (uint64_t left = 1; left && !r.bad && !chunk->failed; left += read_count(&r) - 1)
		read_element(chunk, &r);
	for (size_t i = 0; i < chunk->fields.len; i++)
		chunk->fields.at[i].type = (uint32_t)tk_map_get(&chunk->by_id, chunk->fields.at[i].type_id);
	chunk->is_bad |= r.bad;
}

/* Of two with one key the first counts, as in the JDK. */
static void find_constants(struct tk_jfr_chunk *chunk, struct tk_reader r)
{
	for (int i = 0; i < 3; i++)
		read_integer(&r); /* its time, its duration and the way to the one before */
	tk_reader_skip(&r, 1);
	for (uint64_t pools = read_count(&r); pools && !r.bad; pools--) {
		uint32_t type = (uint32_t)tk_map_get(&chunk->by_id, read_integer(&r));
		struct tk_map *constants = &chunk->types.at[type].constants;

		for (uint64_t count = read_count(&r); count && !r.bad && !chunk->failed; count--) {
			uint64_t key = read_integer(&r);
			size_t pos = read_value(chunk, type, false, &r, 0).pos;

			chunk->failed = pos && !tk_map_get(constants, key) && !tk_map_put(constants, key, pos);
		}
	}
	chunk->is_bad |= r.bad;
}

static uint64_t read_big_endian(struct tk_reader *r)
{
	return __builtin_bswap64(tk_read_u64(r));
}

bool tk_jfr_recognises(struct tk_reader bytes)
{
	const uint8_t *magic = tk_read_bytes(&bytes, sizeof(TK_JFR_MAGIC));

	return magic && memcmp(magic, TK_JFR_MAGIC, sizeof(TK_JFR_MAGIC)) == 0;
}

bool tk_jfr_chunk_open(struct tk_jfr_chunk *chunk, struct tk_reader *file, struct tk_error *err)
{
	struct tk_reader header = tk_reader_of(file->data + file->pos, tk_reader_left(file));

	if (!tk_jfr_recognises(header))
		return tk_fail(err, 0, "this JFR file has something else after its chunks");
	unsigned version = (uint16_t)(read_big_endian(&header) >> 16);
	uint64_t size = read_big_endian(&header);
	tk_reader_skip(&header, sizeof(uint64_t));
	uint64_t metadata_pos = read_big_endian(&header);
	chunk->start_unix_ns = read_big_endian(&header);
	chunk->duration_ns = read_big_endian(&header);
	chunk->start_ticks = read_big_endian(&header);
	chunk->ticks_per_second = read_big_endian(&header);
	chunk->is_unfinished = tk_read_u8(&header);
	if (!header.bad && version != TK_JFR_VERSION)
		return tk_fail(err, 0,
		               "this JFR file has version %u, and takibi reads 2, which OpenJDK writes",
		               version);
	chunk->bytes = tk_read_slice(file, size);
	if (header.bad || file->bad || !metadata_pos)
		return tk_fail(err, 0, "this JFR file is cut short, or is still being written");
	chunk->budget = BUDGET_PER_BYTE * size;
	chunk->is_bad = size < TK_JFR_HEADER_SIZE || !chunk->ticks_per_second;
	read_metadata(chunk, tk_reader_at(&chunk->bytes, metadata_pos));
	for (struct tk_jfr_event event = { 0 }; tk_jfr_next_event(chunk, &event);) {
		if (event.type_id == TK_JFR_CHECKPOINT_EVENT)
			find_constants(chunk, event.fields);
	}
	if (chunk->failed)
		return tk_fail_memory(err);
	return !chunk->is_bad || tk_fail(err, 0, "this JFR file is damaged");
}
