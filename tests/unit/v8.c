/* What is read from a script's source, from its map, and from V8's machine code. */
#include "unit.h"

#include "runtime/v8/arch/arch.h"
#include "runtime/v8/classes.h"
#include "runtime/v8/source_map.h"

/* The class at each @ of the source, with a space after each. */
static void assert_classes(const char *source, const char *expected)
{
	tk_auto(tk_v8_classes_clear) struct tk_v8_classes classes = { 0 };
	tk_auto(tk_vec_clear) tk_v8_text units = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer found = { 0 };

	for (const char *at = source; *at; at++)
		assert_true(tk_vec_push(&units, *at == '@' ? ' ' : (uint8_t)*at));
	tk_v8_find_classes(&classes, units.at, units.len);
	for (const char *at = source; (at = strchr(at, '@')); at++)
		tk_buffer_printf(&found, "%s ", tk_v8_class_at(&classes, (uint64_t)(at - source)) ?: "-");
	assert_string_equal(tk_buffer_string(&found), expected);
}

TEST(a_member_is_directly_in_its_class)
{
	assert_classes("class A extends f({ x@() {} }) { a@(b = @) { c@; class B { d@ } } e@ } @",
	               "- A - - B A - ");
	assert_classes("var A = class { @ }, B = class extends A { @ }; f(class { @ })", "A B - ");
	assert_classes("x = { class: { @ }, class() { @ } }; y.class; { @ }", "- - - ");
}

TEST(brackets_in_text_do_not_count)
{
	assert_classes("#!/bin/node }\nclass A { /* } */ @ // }\n a = '}\\'' + \"}\"; @ }", "A A ");
	assert_classes("class A { a = `}${ { b: `${ /}/ }}` } }\\`}` / 2; @ }", "A ");
	assert_classes("class A { a() { return /[/}]\\/}/.test(b++ / 2, (c) / d.in / 3) } @ }", "A ");
}

TEST(a_source_that_was_misread_has_no_classes)
{
	assert_classes("class A { a() { if (b) /{/.test(c) } @ }", "- ");
}

TEST(a_map_gives_file_line_and_name)
{
	tk_auto(tk_source_map_clear) struct tk_source_map map = { 0 };

	assert_true(
		tk_source_map_parse(&map,
	                        "{\"sourceRoot\": \"../src\", \"sources\": [\"a.ts\", \"b.ts\"],"
	                        "\"names\": [\"total\"], \"mappings\": \"AAAA,IAgBAA,E;;ECDA\"}",
	                        "/app/dist/a.js.map"));
	const struct tk_mapped *run = tk_source_map_find(&map, tk_source_map_place(0, 5));
	assert_string_equal(map.files.at[run->file - 1], "/app/src/a.ts");
	assert_string_equal(map.names.at[run->name - 1], "total");
	assert_int_equal(run->line, 17);
	assert_null(tk_source_map_find(&map, tk_source_map_place(0, 6)));
	assert_null(tk_source_map_find(&map, tk_source_map_place(1, 0)));
	run = tk_source_map_find(&map, tk_source_map_place(2, 9));
	assert_string_equal(map.files.at[run->file - 1], "/app/src/b.ts");
	assert_int_equal(run->line, 16);
}

TEST(a_map_that_names_a_missing_source_maps_nothing)
{
	tk_auto(tk_source_map_clear) struct tk_source_map map = { 0 };

	assert_false(
		tk_source_map_parse(&map, "{\"sources\": [\"a\"], \"mappings\": \"AAAA,ACAA\"}", "/"));
	assert_null(tk_source_map_find(&map, 0));
}

/* From sp to the caller's, or 0 for code that has its frame. */
static int32_t distance_at(const char *bytes, size_t len, uint64_t offset)
{
	struct tk_code code = { .window = { (uint8_t *)bytes, len } };
	struct tk_rule rule;

	return tk_v8_x86_64.frameless_rule(&code, offset, &rule) ? rule.cfa_off : 0;
}

TEST(a_frame_is_there_only_between_its_making_and_its_end)
{
	/* nop; push rbp; mov rbp, rsp; push rsi; mov rsp, rbp; pop rbp; ret */
	static const char returns[] = "\x90\x55\x48\x89\xe5\x56\x48\x8b\xe5\x5d\xc3";
	static const int32_t distances[][2] = { { 0, 8 }, { 1, 8 },  { 2, 16 }, { 5, 0 },
		                                    { 6, 0 }, { 9, 16 }, { 10, 8 } };
	/* mov rbp, [rbp]; add rsp, 0x18; jmp rcx */
	static const char jumps[] = "\x48\x8b\x6d\x00\x48\x83\xc4\x18\xff\xe1";

	for (size_t i = 0; i < TK_COUNT(distances); i++)
		assert_int_equal(distance_at(returns, sizeof(returns), (uint64_t)distances[i][0]),
		                 distances[i][1]);
	assert_int_equal(distance_at(jumps, sizeof(jumps), 0), 0);
	assert_int_equal(distance_at(jumps, sizeof(jumps), 4), 32);
}

RUN(T(a_member_is_directly_in_its_class), T(brackets_in_text_do_not_count),
    T(a_source_that_was_misread_has_no_classes), T(a_map_gives_file_line_and_name),
    T(a_map_that_names_a_missing_source_maps_nothing),
    T(a_frame_is_there_only_between_its_making_and_its_end))
