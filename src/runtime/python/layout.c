#include "runtime/python/layout.h"

#include "object/exports.h"
#include "runtime/python/words.h"
#include "unwind/arch/arch.h"

#define OLDEST 9
#define FIRST_WITH_TABLE 13
#define NEWEST 14
#define WORD sizeof(uint64_t)
#define USUAL_OBJECT_SIZE 16
#define TABLE_WORDS 96
#define LARGEST_OFFSET 0xffff

/* clang-format off */
#define OLD_STRINGS .string_length = 16, .string_ascii = 48, .string_other = 72, .string_kind_bit = 2
#define USUAL .object_size = USUAL_OBJECT_SIZE, .thread_next = 8, .thread_interpreter = 16
#define HEAP_FRAMES(position, locals) \
	.tick = { .thread_id = 176, .thread_frame = 24, .frame_previous = 24, .frame_code = 32, \
	          .frame_position = (position), .frame_locals = (locals), .code_first_line = 40, \
	          .code_file = 104, .code_name = 112, OLD_STRINGS }, \
	USUAL, .runtime_interpreters = 32, .runtime_gil_holder = 360, .interpreter_threads = 8, \
	.interpreter_modules = 856, .interpreter_collecting = 816, .code_lines = 120, \
	.generator_frame = 16

static const struct tk_python_layout layouts[] = {
	{ 9, HEAP_FRAMES(104, 360), .frame_stack = 72 },
	{ 10, HEAP_FRAMES(96, 352), .frame_stack = 80, .generator_state = 108 },
	{ 11,
	  .tick = { .thread_id = 152, .thread_frame = 56, .c_frame_current = 8, .c_frame_previous = 16,
	            .frame_previous = 48, .frame_code = 32, .frame_position = 56, .frame_is_entry = 68,
	            .frame_locals = 72, .code_first_line = 72, .code_file = 112, .code_name = 128,
	            .code_bytecode = 184, OLD_STRINGS },
	  USUAL, .runtime_interpreters = 40, .runtime_gil_holder = 368, .interpreter_threads = 16,
	  .interpreter_modules = 888, .interpreter_collecting = 848, .code_lines = 136,
	  .frame_stack = 64, .generator_frame = 80, .generator_state = 75, .type_shared_keys = 872 },
	{ 12,
	  .tick = { .thread_id = 136, .thread_frame = 56, .c_frame_previous = 8, .frame_previous = 8,
	            .frame_position = 56, .frame_owner = 70, .frame_locals = 72, .code_first_line = 68,
	            .code_version = 92, .code_file = 112, .code_name = 128, .code_bytecode = 192,
	            .string_length = 16, .string_ascii = 40, .string_other = 56, .string_kind_bit = 2 },
	  USUAL, .runtime_interpreters = 40, .interpreter_threads = 72, .interpreter_modules = 944,
	  .interpreter_collecting = 312, .interpreter_gil_holder = 1048, .code_lines = 136,
	  .frame_stack = 64, .generator_frame = 72, .generator_state = 67, .type_shared_keys = 880 },
};

/* X(name, its word in the _Py_DebugOffsets of 3.13, and of 3.14). Each version reshapes that. */
#define PUBLISHED(X) \
	X(IS_FREE_THREADED, 2, 2) X(INTERPRETERS, 5, 5) X(INTERPRETER_NEXT, 8, 8) X(THREADS, 9, 9) \
	X(COLLECTOR, 10, 11) X(MODULES, 11, 12) X(GIL_HOLDER, 18, 19) \
	X(THREAD_SIZE, 19, 22) X(THREAD_NEXT, 21, 24) X(THREAD_INTERPRETER, 22, 25) \
	X(THREAD_FRAME, 23, 26) X(THREAD_ID, 24, 27) \
	X(PREVIOUS, 29, 32) X(CODE, 30, 33) X(POSITION, 31, 34) X(LOCALS, 32, 35) X(OWNER, 33, 36) \
	X(COPY_INDEX, 0, 38) X(FILE, 35, 40) X(NAME, 37, 42) X(LINES, 38, 43) X(FIRST_LINE, 39, 44) \
	X(BYTECODE, 43, 48) X(COPIES, 0, 49) X(OBJECT_SIZE, 44, 50) \
	X(STRING_LENGTH, 69, 79) X(STRING_ASCII, 70, 80) X(COLLECTING, 72, 82)
/* clang-format on */

#define ENUMERATOR(name, ...) AT_##name,
enum {
	PUBLISHED(ENUMERATOR) PUBLISHED_COUNT
};

#define PLACES(name, ...) { __VA_ARGS__ },
static const uint8_t places[][NEWEST - FIRST_WITH_TABLE + 1] = { PUBLISHED(PLACES) };

const struct tk_python_layout *tk_python_known_layout(int minor)
{
	return &layouts[minor - OLDEST];
}

/* What the table leaves out lies as in 3.12, behind a header that may be longer. */
static struct tk_python_layout from_published(int minor, const uint16_t *at)
{
	const struct tk_python_layout *older = tk_python_known_layout(FIRST_WITH_TABLE - 1);
	uint32_t shift = at[AT_OBJECT_SIZE] - USUAL_OBJECT_SIZE;

	return (struct tk_python_layout){
		minor,
		at[AT_IS_FREE_THREADED],
		{ .thread_id = at[AT_THREAD_ID],
		  .thread_frame = at[AT_THREAD_FRAME],
		  .frame_previous = at[AT_PREVIOUS],
		  .frame_code = at[AT_CODE],
		  .frame_position = at[AT_POSITION],
		  .frame_owner = at[AT_OWNER],
		  .frame_locals = at[AT_LOCALS],
		  .frame_copy_index = at[AT_COPY_INDEX],
		  .code_first_line = at[AT_FIRST_LINE],
		  .code_version = older->tick.code_version + shift,
		  .code_file = at[AT_FILE],
		  .code_name = at[AT_NAME],
		  .code_bytecode = at[AT_BYTECODE],
		  .code_copies = at[AT_COPIES],
		  .string_length = at[AT_STRING_LENGTH],
		  .string_ascii = at[AT_STRING_ASCII],
		  .string_other = at[AT_STRING_ASCII] + 2 * WORD,
		  .string_kind_bit = at[AT_IS_FREE_THREADED] && minor > 13 ? 8 : 2 },
		.object_size = at[AT_OBJECT_SIZE],
		.runtime_interpreters = at[AT_INTERPRETERS],
		.interpreter_next = at[AT_INTERPRETER_NEXT],
		.interpreter_threads = at[AT_THREADS],
		.interpreter_modules = at[AT_MODULES],
		.interpreter_collecting = (uint32_t)at[AT_COLLECTOR] + at[AT_COLLECTING],
		.interpreter_gil_holder = at[AT_GIL_HOLDER],
		.thread_next = at[AT_THREAD_NEXT],
		.thread_interpreter = at[AT_THREAD_INTERPRETER],
		.thread_tasks = minor > 13 ? at[AT_THREAD_SIZE] + 6 * WORD : 0,
		.code_lines = at[AT_LINES],
		.frame_stack = older->frame_stack,
		.generator_frame = older->generator_frame + shift,
		.generator_state = older->generator_state + shift,
		.type_shared_keys = older->type_shared_keys + shift,
	};
}

static bool read_published(struct tk_python_layout *layout, int minor, const struct tk_elf *elf,
                           uint64_t runtime_elf_addr)
{
	tk_auto(tk_buffer_clear) struct tk_buffer table = { 0 };
	uint16_t at[PUBLISHED_COUNT];

	if (!tk_elf_read_loaded(elf, runtime_elf_addr, TABLE_WORDS * WORD, &table, NULL) ||
	    table.len < TABLE_WORDS * WORD || memcmp(table.data, "xdebugpy", WORD) != 0)
		return false;
	for (size_t i = 0; i < PUBLISHED_COUNT; i++) {
		struct tk_reader r = tk_buffer_reader(&table);
		uint8_t place = places[i][minor - FIRST_WITH_TABLE];

		tk_reader_skip(&r, place * WORD);
		uint64_t offset = place ? tk_read_u64(&r) : 0;
		if (offset > LARGEST_OFFSET)
			return false;
		at[i] = (uint16_t)offset;
	}
	*layout = from_published(minor, at);
	return layout->code_lines + WORD <= TK_PYTHON_CODE_BYTES &&
	       layout->tick.frame_locals <= TK_PYTHON_WORDS * WORD &&
	       layout->object_size - USUAL_OBJECT_SIZE <= USUAL_OBJECT_SIZE &&
	       layout->tick.string_ascii == layout->tick.string_length + TK_PYTHON_STRING_HEAD_BYTES;
}

/* Py_Version came with 3.11, and each of the other two with its version. 0 for an older one. */
static uint32_t version_of(const struct tk_elf *elf, struct tk_exports *exports)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };
	uint64_t elf_addr = tk_exports_find(exports, "Py_Version");

	if (!elf_addr)
		return tk_exports_find(exports, "Py_NewRef")         ? 0x30a
		       : tk_exports_find(exports, "PyFrame_GetCode") ? 0x309
		                                                     : 0;
	tk_elf_read_loaded(elf, elf_addr, sizeof(uint32_t), &bytes, NULL);
	struct tk_reader r = tk_buffer_reader(&bytes);
	return tk_read_u32(&r) >> 16;
}

static bool fill(struct tk_python_layout *layout, const struct tk_elf *elf, struct tk_error *err)
{
	tk_auto(tk_exports_clear) struct tk_exports exports = { elf };
	uint64_t runtime_elf_addr = tk_exports_find(&exports, "_PyRuntime");
	uint32_t version = version_of(elf, &exports);
	int minor = (int)version - 0x300;

	if (elf->machine != tk_arch_host()->machine || elf->word_size != WORD)
		return tk_fail(err, 0, "it is not built for this CPU");
	if (!version)
		return tk_fail(err, 0, "takibi knows Python 3.%d to 3.%d, and this is older", OLDEST,
		               NEWEST);
	if (minor < OLDEST || minor > NEWEST)
		return tk_fail(err, 0, "takibi knows Python 3.%d to 3.%d, and this is %u.%u", OLDEST,
		               NEWEST, version >> 8, version & 0xff);
	if (!runtime_elf_addr ||
	    (minor < FIRST_WITH_TABLE && tk_exports_find(&exports, "_Py_ForgetReference")))
		return tk_fail(err, 0, "it hides _PyRuntime, or was built to trace references");
	if (minor < FIRST_WITH_TABLE)
		*layout = *tk_python_known_layout(minor);
	else if (!read_published(layout, minor, elf, runtime_elf_addr))
		return tk_fail(err, 0, "its table of offsets is not that of Python 3.%d", minor);
	layout->runtime_elf_addr = runtime_elf_addr;
	layout->loop_elf_addr = tk_exports_find(&exports, "_PyEval_EvalFrameDefault");
	return true;
}

struct tk_python_layout *tk_python_layout_of(const struct tk_elf *elf, struct tk_error *err)
{
	tk_auto_free struct tk_python_layout *layout = malloc(sizeof(*layout));

	return (layout || tk_fail_memory(err)) && fill(layout, elf, err) ? tk_move(layout) : NULL;
}
