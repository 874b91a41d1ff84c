/* The versions differ in where a fact is kept: see processed-profile-versioning.ts in the Firefox
 * Profiler. So this reads each column that is there. */
#include "format/firefox_tables.h"

#include <math.h>
#include <strings.h>

#include "base/util.h"

enum column {
	STACK_FRAME,
	STACK_PREFIX,
	STACK_PREFIX_OFFSET,
	FRAME_FUNCTION,
	FRAME_LINE,
	FRAME_INLINE_DEPTH,
	FRAME_CATEGORY,
	FRAME_LIBRARY,
	FRAME_FLAGS,
	FUNCTION_NAME,
	FUNCTION_RESOURCE,
	FUNCTION_FILE,
	FUNCTION_SOURCE,
	FUNCTION_LINE,
	FUNCTION_FLAGS,
	RESOURCE_LIBRARY,
	RESOURCE_NAME,
	COLUMN_COUNT
};

/* From versions 71 and 75 on, these say which cells count. */
enum flag {
	FRAME_IS_INLINED = 1,
	FRAME_HAS_LIBRARY = 2,
	FRAME_HAS_CATEGORY = 4,
	FUNCTION_IS_MANAGED = 1,
	FUNCTION_HAS_RESOURCE = 4,
	FUNCTION_HAS_SOURCE = 8,
};

struct reader {
	const struct tk_json_reading *in;
	const tk_reals *source_files;
	const struct tk_json *strings, *libraries, *categories, *is_managed;
	tk_reals columns[COLUMN_COUNT];
	TK_VEC(struct tk_frame) frames;
	enum tk_kind language; /* of a managed function whose file does not tell */
};

static void reader_clear(struct reader *r)
{
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		tk_vec_clear(&r->columns[i]);
	tk_vec_clear(&r->frames);
}

void tk_firefox_tables_clear(struct tk_firefox_tables *tables)
{
	tk_vec_clear(&tables->source_files);
	tk_vec_clear(&tables->stacks);
}

/* NaN beyond its end, as for a null or a column that is not there. */
static double cell_of(const tk_reals *column, double row)
{
	return tk_is_index(row, column->len) ? column->at[(size_t)row] : NAN;
}

static double cell(const struct reader *r, enum column column, double row)
{
	return cell_of(&r->columns[column], row);
}

static bool has_flag(const struct reader *r, enum column flags, double row, enum flag flag)
{
	return tk_given_id(cell(r, flags, row)) & flag;
}

static double cell_if(const struct reader *r, enum column column, double row, enum column flags,
                      enum flag flag)
{
	return !r->columns[flags].len || has_flag(r, flags, row, flag) ? cell(r, column, row) : NAN;
}

static struct tk_slice string_at(const struct reader *r, double index)
{
	return tk_json_string(tk_json_at(r->strings, index));
}

static void load_columns(struct reader *r, const struct tk_json *owner)
{
	static const char *const names[COLUMN_COUNT][2] = {
		[STACK_FRAME] = { "stackTable", "frame" },
		[STACK_PREFIX] = { "stackTable", "prefix" },
		[STACK_PREFIX_OFFSET] = { "stackTable", "prefixOffset" },
		[FRAME_FUNCTION] = { "frameTable", "func" },
		[FRAME_LINE] = { "frameTable", "line" },
		[FRAME_INLINE_DEPTH] = { "frameTable", "inlineDepth" },
		[FRAME_CATEGORY] = { "frameTable", "category" },
		[FRAME_LIBRARY] = { "frameTable", "lib" },
		[FRAME_FLAGS] = { "frameTable", "flags" },
		[FUNCTION_NAME] = { "funcTable", "name" },
		[FUNCTION_RESOURCE] = { "funcTable", "resource" },
		[FUNCTION_FILE] = { "funcTable", "fileName" },
		[FUNCTION_SOURCE] = { "funcTable", "source" },
		[FUNCTION_LINE] = { "funcTable", "lineNumber" },
		[FUNCTION_FLAGS] = { "funcTable", "flags" },
		[RESOURCE_LIBRARY] = { "resourceTable", "lib" },
		[RESOURCE_NAME] = { "resourceTable", "name" },
	};
	const struct tk_json *shared = tk_json_get(r->in->root, "shared");

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		tk_json_load(r->in->document, tk_json_get(owner, names[i][0]), names[i][1], &r->columns[i]);
	r->strings = tk_json_get(owner, "stringArray")
	                 ?: tk_json_get(shared, "stringArray") ?: tk_json_get(owner, "stringTable");
	r->libraries = tk_json_get(owner, "libs") ?: tk_json_get(r->in->root, "libs");
	r->categories = tk_json_get(tk_json_get(r->in->root, "meta"), "categories");
	r->is_managed = tk_json_get(tk_json_get(owner, "funcTable"), "isJS");
}

static struct tk_slice file_of(const struct reader *r, double function)
{
	double source = cell_if(r, FUNCTION_SOURCE, function, FUNCTION_FLAGS, FUNCTION_HAS_SOURCE);

	return string_at(r, isnan(source) ? cell(r, FUNCTION_FILE, function)
	                                  : cell_of(r->source_files, source));
}

static struct tk_slice binary_of(const struct reader *r, double frame, double function)
{
	double resource =
		cell_if(r, FUNCTION_RESOURCE, function, FUNCTION_FLAGS, FUNCTION_HAS_RESOURCE);
	const struct tk_json *library =
		tk_json_at(r->libraries, cell_if(r, FRAME_LIBRARY, frame, FRAME_FLAGS, FRAME_HAS_LIBRARY))
			?: tk_json_at(r->libraries, cell(r, RESOURCE_LIBRARY, resource));
	struct tk_slice path = tk_json_string_in(library, "path");

	return path.len ? path : string_at(r, cell(r, RESOURCE_NAME, resource));
}

static bool is_in_category(const struct reader *r, double frame, const char *name)
{
	double category = cell_if(r, FRAME_CATEGORY, frame, FRAME_FLAGS, FRAME_HAS_CATEGORY);

	return strcasecmp(tk_json_string_in(tk_json_at(r->categories, category), "name").at, name) == 0;
}

/* The format calls the code of any runtime JavaScript. */
static struct tk_frame frame_at(const struct reader *r, double row)
{
	double function = cell(r, FRAME_FUNCTION, row);
	struct tk_given_frame frame = {
		string_at(r, cell(r, FUNCTION_NAME, function)),
		binary_of(r, row, function),
		file_of(r, function),
		tk_given_id(cell(r, FRAME_LINE, row)) ?: tk_given_id(cell(r, FUNCTION_LINE, function)),
	};
	bool is_managed = tk_json_real(tk_json_at(r->is_managed, function)) == 1 ||
	                  has_flag(r, FUNCTION_FLAGS, function, FUNCTION_IS_MANAGED);

	frame.kind = tk_kind_of_file(frame.file) ?: tk_kind_of_file(frame.binary);
	if (is_in_category(r, row, "kernel")) {
		frame.kind = TK_KIND_KERNEL;
	} else if (!frame.kind && is_in_category(r, row, "jit")) {
		frame.kind = TK_KIND_JIT;
	} else if (!frame.kind && is_managed) {
		frame.kind = r->language;
		frame.binary = tk_slice_of(TK_BUILT_IN);
	}
	return tk_given_frame(r->in->profile, frame);
}

static enum tk_kind first_language(const struct reader *r)
{
	for (size_t i = 0; i < r->columns[FUNCTION_NAME].len; i++) {
		enum tk_kind kind = tk_kind_of_file(file_of(r, (double)i));

		if (tk_kind_is_managed(kind))
			return kind;
	}
	return TK_KIND_JAVASCRIPT;
}

static bool add_stack(struct reader *r, struct tk_firefox_tables *tables, struct tk_error *err)
{
	struct tk_profile *profile = r->in->profile;
	double row = (double)tables->stacks.len;
	double frame = cell(r, STACK_FRAME, row);
	double offset = cell(r, STACK_PREFIX_OFFSET, row);
	double prefix = offset > 0 ? row - offset : cell(r, STACK_PREFIX, row);

	if (!tk_is_index(frame, r->frames.len))
		return tk_fail(err, 0, "a stack has frame %.0f, which is not there", frame);
	if (!isnan(prefix) && !tk_is_index(prefix, tables->stacks.len))
		return tk_fail(err, 0, "the caller of stack %.0f does not come before it", row);
	struct tk_frame *known = &r->frames.at[(size_t)frame];
	if (!known->function)
		*known = frame_at(r, frame);
	bool is_inlined =
		cell(r, FRAME_INLINE_DEPTH, frame) > 0 || has_flag(r, FRAME_FLAGS, frame, FRAME_IS_INLINED);
	uint32_t stack = tk_stack_with(profile, isnan(prefix) ? 0 : tables->stacks.at[(size_t)prefix],
	                               *known, is_inlined);
	return (stack && tk_vec_push(&tables->stacks, stack)) || tk_fail_memory(err);
}

bool tk_firefox_tables_read(struct tk_firefox_tables *tables, const struct tk_json_reading *in,
                            const struct tk_json *owner, struct tk_error *err)
{
	tk_auto(reader_clear) struct reader r = { in, &tables->source_files };

	if (tk_json_get(owner, "sources"))
		tk_json_load(in->document, tk_json_get(owner, "sources"), "filename",
		             &tables->source_files);
	load_columns(&r, owner);
	r.language = first_language(&r);
	tables->strings = r.strings;
	tables->stacks.len = 0;
	if (!tk_vec_resize(&r.frames, r.columns[FRAME_FUNCTION].len))
		return tk_fail_memory(err);
	while (tables->stacks.len < r.columns[STACK_FRAME].len) {
		if (!add_stack(&r, tables, err))
			return false;
	}
	return true;
}
