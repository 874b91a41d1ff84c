/* V8's readers, and those of a script's source and its map. */
#include "image.h"

#include "runtime/v8/arch/arch.h"
#include "runtime/v8/code.h"

#define USUAL(name, symbol, usual) (usual),

/* Small values, so that an input soon has an object of each type. */
static struct tk_v8_layout layout_for(const uint8_t *data, size_t len)
{
	struct tk_v8_layout layout = { { TK_V8_VALUES(USUAL) } };

	for (size_t i = 0; i < TK_V8_VALUE_COUNT; i++) {
		if (layout.at[i] == TK_V8_REQUIRED || (!layout.at[i] && len % 2))
			layout.at[i] = data[i % len] % 32;
	}
	memset(layout.bytecode_sizes, 1, sizeof(layout.bytecode_sizes));
	return layout;
}

static void read_tables(const struct tk_v8_layout *layout, const uint8_t *data, size_t len)
{
	tk_auto(tk_vec_clear) tk_v8_runs runs = { 0 };
	struct tk_code code = { .window = { (uint8_t *)data, len } };
	struct tk_rule rule;

	tk_v8_decode_sources(&runs, tk_reader_of(data, len));
	tk_v8_run_at(&runs, len);
	tk_v8_decode_baseline(&runs, tk_reader_of(data, len), tk_reader_of(data, len / 2), layout);
	const struct tk_v8_arch *arch = len % 2 ? &tk_v8_x86_64 : &tk_v8_aarch64;
	arch->frameless_rule(&code, len / 8 * 4, &rule);
	arch->is_interpreter_return(&code, len / 8 * 4);
}

static void read_source(const uint8_t *data, size_t len)
{
	tk_auto(tk_v8_classes_clear) struct tk_v8_classes classes = { 0 };
	tk_auto(tk_source_map_clear) struct tk_source_map map = { 0 };
	tk_auto(tk_vec_clear) tk_v8_text source = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer json = { 0 };

	for (size_t i = 0; i < len; i++)
		(void)tk_vec_push(&source, data[i] == 0xff ? 0xd800 : data[i]);
	tk_v8_find_classes(&classes, source.at, source.len);
	tk_v8_class_at(&classes, len / 2);
	/* A script without a path opens no file. */
	tk_source_map_load(&map, "", tk_reader_of(data, len), (struct tk_opener){ 0 });
	tk_source_map_clear(&map);
	tk_buffer_printf(&json, "{\"sources\":[\"../a\",null],\"names\":[\"b\"],\"mappings\":\"%.*s\"}",
	                 (int)len, data);
	tk_source_map_parse(&map, tk_buffer_string(&json), "/c/d");
	tk_source_map_find(&map, len);
}

/* It has the counters of an isolate where the first page says. */
static size_t read_heap(const struct tk_remote *remote, uint64_t mem_addr, uint8_t *bytes,
                        size_t len)
{
	enum {
		HEAP = 1 << 30
	};
	static const uint64_t header[] = { 0, 0, HEAP };
	static const uint64_t counters[] = { [7] = UINT64_C(1) << 40, [9] = 0x1d1ed };

	if (mem_addr && mem_addr != HEAP)
		return read_image(remote, mem_addr, bytes, len);
	len = TK_MIN(len, mem_addr ? sizeof(counters) : sizeof(header));
	memcpy(bytes, mem_addr ? counters : header, len);
	return len;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	if (!len)
		return 0;
	struct tk_v8_layout layout = layout_for(data, len);
	tk_auto(
		tk_v8_functions_clear) struct tk_v8_functions functions = { { layout.at, { read_heap } } };
	struct tk_v8_codes codes = { &layout };
	struct tk_map bytecodes = { 0 };
	struct tk_v8_isolate *isolate;

	read_tables(&layout, data, len);
	read_source(data, len);
	/* A small number then serves as the map of that type. */
	for (uint64_t type = 0; type < 32; type++)
		tk_map_put(&functions.heap.types, type, type + 1);
	for (uint64_t i = 0; i < 2; i++) {
		image = (struct image){ tk_reader_of(data, len) };
		tk_v8_code_at(&codes, &functions, START + len / 2 + i, 0, &isolate);
		image.reads = 0;
		tk_v8_bytecode_at(&bytecodes, &functions, START + 1, START + 9, 0);
		image.reads = 0;
		if (isolate)
			tk_v8_function_of(&functions, isolate, START + 1);
		tk_v8_script_free(tk_v8_script_read(&functions.heap, START + 1));
	}
	tk_v8_codes_sweep(&codes, TK_AGING_END);
	tk_v8_bytecodes_sweep(&bytecodes, TK_AGING_END);
	return 0;
}
