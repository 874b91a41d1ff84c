/* What Ruby's support tells from paths, words and machine code. */
#include "unit.h"

#include "runtime/ruby/arch/arch.h"
#include "runtime/ruby/live_reads.h"
#include "runtime/ruby/ruby.h"

#define CODE 0x10000
#define DATA 0x10100

static uint8_t memory[0x400];

static size_t read_memory(__attribute__((unused)) const struct tk_remote *remote, uint64_t mem_addr,
                          uint8_t *bytes, size_t len)
{
	if (mem_addr < CODE || mem_addr + len > CODE + sizeof(memory))
		return 0;
	memcpy(bytes, memory + (mem_addr - CODE), len);
	return len;
}

static enum tk_getter_result run_getter(const char *code, size_t len, uint64_t pointer,
                                        struct tk_getter *getter)
{
	memcpy(memory, code, len);
	memcpy(memory + (DATA - CODE), &pointer, sizeof(pointer));
	return tk_ruby_x86_64.read_getter(&(struct tk_remote){ read_memory }, CODE, getter);
}

TEST(a_getter_leads_to_its_member)
{
	/* mov DATA(%rip),%rax; movzbl 0x10(%rax),%eax; shr $5,%al; and $1,%eax; ret */
	static const char code[] = "\x48\x8b\x05\xf9\0\0\0\x0f\xb6\x40\x10\xc0\xe8\x05\x83\xe0\x01\xc3";
	struct tk_getter getter;

	assert_int_equal(run_getter(BYTES(code), DATA + 0x100, &getter), TK_GETTER_FOUND);
	assert_int_equal(getter.mem_addr, DATA + 0x110);
	assert_int_equal(getter.shift, 5);
	assert_int_equal(run_getter(BYTES(code), 0, &getter), TK_GETTER_TOO_EARLY);
	assert_int_equal(getter.mem_addr, 0);
}

TEST(a_getter_may_have_a_frame_and_call_another)
{
	/* endbr64; push %rbp; mov %rsp,%rbp; call 1f; mov 8(%rax),%rax; pop %rbp; ret;
	 * 1: lea DATA(%rip),%r8; mov (%r8),%rax; ret */
	static const char code[] = "\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\xe8\x06\0\0\0\x48\x8b\x40\x08"
							   "\x5d\xc3\x4c\x8d\x05\xe6\0\0\0\x49\x8b\0\xc3";
	struct tk_getter getter;

	assert_int_equal(run_getter(BYTES(code), DATA + 0x100, &getter), TK_GETTER_FOUND);
	assert_int_equal(getter.mem_addr, DATA + 0x108);
}

TEST(a_getter_that_computes_is_not_believed)
{
	/* mov DATA(%rip),%rax; add %rax,%rax; ret */
	static const char code[] = "\x48\x8b\x05\xf9\0\0\0\x48\x01\xc0\xc3";
	struct tk_getter getter;

	assert_int_equal(run_getter(BYTES(code), DATA, &getter), TK_GETTER_OBSCURE);
}

TEST(origins)
{
	static const struct {
		const char *path;
		enum tk_origin origin;
		const char *package;
	} cases[] = {
		{ "/srv/shop/app/models/order.rb", TK_ORIGIN_APP, "" },
		{ "/srv/gems/tools/run.rb", TK_ORIGIN_APP, "" },
		{ "/usr/lib/ruby/3.1.0/set.rb", TK_ORIGIN_STANDARD_LIBRARY, "" },
		{ "/usr/lib/ruby/vendor_ruby/rubygems/version.rb", TK_ORIGIN_STANDARD_LIBRARY, "" },
		{ "/usr/lib/ruby/vendor_ruby/rack/etag.rb", TK_ORIGIN_GEM, "rack" },
		{ "/usr/lib/ruby/gems/3.1.0/gems/net-http-0.4.1/lib/a.rb", TK_ORIGIN_GEM, "net-http" },
		{ "/b/gems/nokogiri-1.16.0-x86_64-linux/lib/a.rb", TK_ORIGIN_GEM, "nokogiri" },
		{ "/b/bundler/gems/my-fork-0a1b2c3d4e5f/lib/a.rb", TK_ORIGIN_GEM, "my-fork" },
		{ "/b/extensions/x86_64-linux/3.1.0/mysql2-0.5.3/mysql2.so", TK_ORIGIN_GEM, "mysql2" },
		{ "<internal:kernel>", TK_ORIGIN_VM, "" },
	};

	for (size_t i = 0; i < TK_COUNT(cases); i++) {
		tk_auto(tk_buffer_clear) struct tk_buffer package = { 0 };

		assert_int_equal(tk_ruby_place(cases[i].path, &package), cases[i].origin);
		assert_string_equal(tk_buffer_string(&package), cases[i].package);
	}
}

TEST(commands_that_suggest_ruby)
{
	struct tk_reader none = { 0 };

	assert_true(tk_ruby_is_suggested_by("cd app && bin/rails server", none));
	assert_true(tk_ruby_is_suggested_by("job", tk_reader_of(BYTES("#!/usr/bin/env ruby\n"))));
	assert_false(tk_ruby_is_suggested_by("job", tk_reader_of(BYTES("#!/bin/sh\n"))));
	assert_false(tk_ruby_is_suggested_by("brake", none));
}

TEST(a_layout_serves_one_minor_version)
{
	assert_string_equal(tk_ruby_layout_for("3.4.99")->version, "3.4");
	assert_null(tk_ruby_layout_for("3.10.0"));
	assert_null(tk_ruby_layout_for("2.7.8"));
}

static size_t read_zeros(__attribute__((unused)) const struct tk_remote *remote,
                         __attribute__((unused)) uint64_t mem_addr, uint8_t *bytes, size_t len)
{
	memset(bytes, 0, len);
	return len;
}

/* One copy, which reads one word. A checked read gives 0 for it. */
static bool reads_directly(struct tk_ruby_live_reads *reads, uint64_t gc_count, uint64_t flags,
                           bool is_lasting)
{
	static const struct tk_remote remote = { read_zeros };
	static const uint64_t live = 1;
	struct tk_ruby_recipe recipe = { .gc_count_mem_addr = (uintptr_t)&gc_count,
		                             .gc_flags_mem_addr = (uintptr_t)&flags,
		                             .during_gc_mask = TK_RUBY_DURING_GC };
	uint64_t word;

	tk_ruby_live_reads_begin(reads, &recipe, &remote, is_lasting);
	assert_true(tk_ruby_read_live(reads, (uintptr_t)&live, &word, sizeof(word)));
	return word;
}

TEST(an_address_is_read_directly_only_until_the_next_collection)
{
	static struct tk_ruby_live_reads reads;

	assert_false(reads_directly(&reads, 1, 0, true));
	assert_true(reads_directly(&reads, 1, 0, true));
	assert_false(reads_directly(&reads, 1, 0, false));
	assert_false(reads_directly(&reads, 1, TK_RUBY_DURING_GC, true));
	assert_false(reads_directly(&reads, 2, TK_RUBY_GC_MARKING, true));
	assert_false(reads_directly(&reads, 2, 0, true));
	tk_ruby_live_reads_withdraw(&reads);
	assert_false(reads_directly(&reads, 2, 0, true));
	assert_true(reads_directly(&reads, 2, 0, true));
}

RUN(T(a_getter_leads_to_its_member), T(an_address_is_read_directly_only_until_the_next_collection),
    T(a_getter_may_have_a_frame_and_call_another), T(a_getter_that_computes_is_not_believed),
    T(origins), T(commands_that_suggest_ruby), T(a_layout_serves_one_minor_version))
