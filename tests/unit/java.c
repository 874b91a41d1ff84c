/* HotSpot's encodings and machine code, and other compilers' maps. */
#include "unit.h"

#include "runtime/hotspot/hotspot.h"
#include "runtime/jit/register.h"

#define CODE 0x10000

static uint8_t memory[1024];

static size_t read_memory(__attribute__((unused)) const struct tk_remote *remote, uint64_t mem_addr,
                          uint8_t *bytes, size_t len)
{
	memcpy(bytes, memory + (mem_addr - CODE + 16), len);
	return len;
}

static struct tk_hotspot_shape shape_at(const char *code, size_t len, size_t framed, size_t offset)
{
	struct tk_hotspot_vm vm = { .remote = { read_memory } };
	struct tk_hotspot_blob blob = { .method_mem_addr = 1,
		                            .entry_mem_addr = CODE,
		                            .framed_mem_addr = CODE + framed };

	memset(memory, 0xf4, sizeof(memory));
	memcpy(memory + 16, code, len);
	return tk_hotspot_study_code(&tk_hotspot_x86_64, &vm, &blob, CODE + offset, false);
}

TEST(a_frame_is_made_and_taken_down)
{
	/* The stack bang; push %rbp; sub $16,%rsp; a jump; add $16,%rsp; pop %rbp; the poll; ret */
	static const char code[] = "\x89\x84\x24\x00\xc0\xfe\xff\x55\x48\x83\xec\x10\xeb\x00"
							   "\x48\x83\xc4\x10\x5d\x49\x3b\x67\x28\x77\x01\xc3";
	static const struct {
		uint32_t pc;
		uint32_t form;
		uint32_t offset;
		bool saved_fp;
	} cases[] = {
		{ 0, TK_FRAME_BY_SP, 0 },         { 7, TK_FRAME_BY_SP, 0 },
		{ 8, TK_FRAME_BY_SP, 8, true },   { 12, TK_FRAME_WHOLE, 0 },
		{ 14, TK_FRAME_BY_SP, 24, true }, { 18, TK_FRAME_BY_SP, 8, true },
		{ 19, TK_FRAME_BY_SP, 0 },        { 25, TK_FRAME_BY_SP, 0 },
	};

	for (size_t i = 0; i < TK_COUNT(cases); i++) {
		struct tk_hotspot_shape shape = shape_at(BYTES(code), 12, cases[i].pc);

		assert_int_equal(shape.form, cases[i].form);
		assert_int_equal(shape.offset, cases[i].offset);
		assert_int_equal(shape.saved_fp, cases[i].saved_fp);
	}
}

TEST(a_barrier_spills_below_the_frame)
{
	/* sub $32,%rsp; call; add $32,%rsp; jmp */
	static const char code[] = "\x48\x83\xec\x20\xe8\0\0\0\0\x48\x83\xc4\x20\xeb\x80";

	assert_int_equal(shape_at(BYTES(code), 0, 0).offset, 0);
	assert_int_equal(shape_at(BYTES(code), 0, 4).offset, 32);
}

TEST(numbers)
{
	struct tk_reader old = tk_reader_of(BYTES("\xbf\xc0\x00\xc1\x02"));
	struct tk_reader new = tk_reader_of(BYTES("\x01\xbf\xc0\x01\xc2\x03"));

	assert_int_equal(tk_hotspot_read_number(&old, false), 191);
	assert_int_equal(tk_hotspot_read_number(&old, false), 192);
	assert_int_equal(tk_hotspot_read_number(&old, false), 321);
	assert_int_equal(tk_hotspot_read_number(&new, true), 0);
	assert_int_equal(tk_hotspot_read_number(&new, true), 190);
	assert_int_equal(tk_hotspot_read_number(&new, true), 191);
	assert_int_equal(tk_hotspot_read_number(&new, true), 321);
}

TEST(generated_classes_lose_their_numbers)
{
	static const char *const cases[][2] = {
		{ "a/B$$Lambda$12", "a.B$$Lambda" },
		{ "a/B$$Lambda$3+0x0000000800c03000", "a.B$$Lambda" },
		{ "a/B$$Lambda+0x00007f001c000a00", "a.B$$Lambda" },
		{ "java/lang/invoke/LambdaForm$MH+0x0800c0", "java.lang.invoke.LambdaForm$MH" },
		{ "a/B$$LambdaLike$1", "a.B$$LambdaLike$1" },
	};

	for (size_t i = 0; i < TK_COUNT(cases); i++) {
		tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

		tk_buffer_add_string(&name, cases[i][0]);
		tk_hotspot_tidy_class_name(&name);
		assert_string_equal(tk_buffer_string(&name), cases[i][1]);
	}
}

static const char *name_at(const struct tk_jit_register *names, uint64_t mem_addr, uint64_t time_ns)
{
	uint32_t id = tk_jit_register_find(names, mem_addr, time_ns);

	return id ? tk_strings_get(&names->strings, names->entries.at[id - 1].name) : "";
}

TEST(a_perf_map_grows)
{
	tk_auto(tk_jit_register_clear) struct tk_jit_register names = { 0 };
	static const char first[] =
		"0x1ff0 0x20 int a.B.c(int)\r\nnonsense\n\n3000 10 JS:*f /a b.js:12:3\n4000 1";

	assert_int_equal(tk_jit_read_perf_map(&names, tk_reader_of(BYTES(first)), 0),
	                 strlen(first) - 6);
	tk_jit_read_perf_map(&names, tk_reader_of(BYTES("2000 8 py::g:/b.py\n5000 8 late\n")), 50);
	assert_string_equal(name_at(&names, 0x2004, 49), "int a.B.c(int)");
	assert_string_equal(name_at(&names, 0x2004, 50), "g");
	assert_string_equal(name_at(&names, 0x2008, 50), "int a.B.c(int)");
	assert_string_equal(name_at(&names, 0x2010, 50), "");
	assert_string_equal(name_at(&names, 0x3000, 0), "f");
	assert_int_equal(tk_jit_register_line(&names, 2, 0x3000), 12);
	assert_string_equal(name_at(&names, 0x5000, 0), "late");
}

static void add_record(struct tk_buffer *dump, uint32_t type, struct tk_buffer *body)
{
	uint32_t header[] = { type, (uint32_t)(16 + body->len), 0, 0 };

	tk_buffer_add(dump, header, sizeof(header));
	tk_buffer_add(dump, body->data, body->len);
	body->len = 0;
}

/* A function at 0x1000 whose lines 7, 8 and 9 have 16 bytes each, and that moves to 0x2000. */
static void check_lines(uint32_t mark, uint64_t shift, const char *path, size_t path_size)
{
	tk_auto(tk_jit_register_clear) struct tk_jit_register names = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer dump = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer body = { 0 };

	tk_buffer_add(&dump, (uint32_t[10]){ 0x4a695444, 1, 40, 62, mark }, 40);
	tk_buffer_add(&body, (uint64_t[]){ 0x1000, 3 }, 16);
	for (uint64_t i = 0; i < 3; i++) {
		tk_buffer_add(&body, (uint64_t[]){ 0x1000 + 16 * i + shift, 7 + i }, 16);
		tk_buffer_add(&body, path, path_size);
	}
	tk_buffer_add(&body, (char[8]){ 0 }, -body.len % 8);
	add_record(&dump, 2, &body);
	tk_buffer_add(&body, (uint64_t[]){ 0, 0x1000, 0x1000, 48, 0, 'f' }, 48);
	add_record(&dump, 0, &body);
	tk_buffer_add(&body, (uint64_t[]){ 0, 0x2000, 0x1000, 0x2000, 48, 0 }, 48);
	add_record(&dump, 1, &body);

	assert_int_equal(tk_jit_read_jitdump(&names, tk_buffer_reader(&dump), 0), dump.len);
	for (uint64_t start = 0x1000; start <= 0x2000; start += 0x1000) {
		for (uint64_t at = start; at < start + 48; at++)
			assert_int_equal(tk_jit_register_line(&names, tk_jit_register_find(&names, at, 0), at),
			                 7 + (at - start) / 16);
	}
}

TEST(jitdump_lines)
{
	check_lines(0, 0, "a.js", 5);
	check_lines(0xdeadbeef, 64, "a.js", 5);
	check_lines(0xdeadbeef, 64, "\x8d\0\0freed", 9);
}

TEST(replaced_names_are_forgotten)
{
	tk_auto(tk_jit_register_clear) struct tk_jit_register names = { 0 };
	static const char old[] = "1ff0 20 replaced\n3000 20 half\n4000 8 wanted\n5000 8 lately\n";
	static const char new[] = "1fe0 24 a\n2004 10 JS:b /b.js:7:1\n3000 10 c\n4000 8 d\n";
	uint32_t ids[10] = { [3] = 1 };

	tk_jit_read_perf_map(&names, tk_reader_of(BYTES(old)), 10);
	tk_jit_read_perf_map(&names, tk_reader_of(BYTES(new)), 20);
	tk_jit_read_perf_map(&names, tk_reader_of(BYTES("5000 8 e\n")), 30);
	assert_true(tk_jit_register_compact(&names, 25, ids));
	assert_int_equal(names.entries.len, 8);
	assert_int_equal(ids[1], 0);
	assert_int_equal(tk_jit_register_find(&names, 0x4000, 15), ids[3]);
	assert_int_equal(names.entries.at[ids[3] - 1].serial, 3);
	assert_int_equal(tk_jit_register_line(&names, ids[6], 0x2004), 7);
	assert_string_equal(name_at(&names, 0x2004, 25), "b");
	assert_string_equal(name_at(&names, 0x3010, 25), "half");
	assert_string_equal(name_at(&names, 0x5000, 25), "lately");
	assert_string_equal(name_at(&names, 0x5000, 30), "e");
}

RUN(T(jitdump_lines), T(replaced_names_are_forgotten), T(a_frame_is_made_and_taken_down),
    T(a_barrier_spills_below_the_frame), T(numbers), T(generated_classes_lose_their_numbers),
    T(a_perf_map_grows))
