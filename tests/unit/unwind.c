#include "unit.h"

#include "unwind/arch/x86_64.h"
#include "unwind/step.h"

#define SP 0x7000
#define CODE 0x1000

static const uint64_t words[] = { 0xa0, 0xa1, 0xa2, 0xa3, SP + 16, 0xa5 };
static const struct tk_span span = { SP, (const uint8_t *)words, sizeof(words) };
static const struct tk_memory memory = { &span, 1 };

static struct tk_regs regs_at(uint64_t pc)
{
	struct tk_regs regs = { .pc = pc };

	tk_regs_set(&regs, TK_X86_RIP, pc);
	tk_regs_set(&regs, TK_X86_RSP, SP);
	tk_regs_set(&regs, TK_X86_RBX, 0xb0);
	tk_regs_set(&regs, TK_X86_RDI, 0xd0);
	return regs;
}

static enum tk_stop step(const struct tk_rule *rule, struct tk_regs *caller)
{
	struct tk_regs regs = regs_at(CODE);

	return tk_unwind_step(&tk_arch_x86_64, rule, &regs, &memory, caller);
}

TEST(restores_what_was_saved_and_forgets_what_calls_destroy)
{
	struct tk_rule rule;
	struct tk_regs caller;

	tk_arch_x86_64.frame_size_rule(24, true, &rule);
	assert_int_equal(step(&rule, &caller), TK_STOP_NONE);
	assert_int_equal(caller.pc, 0xa3);
	assert_int_equal(caller.at[TK_X86_RSP], SP + 32);
	assert_int_equal(caller.at[TK_X86_RBP], 0xa2);
	assert_int_equal(caller.at[TK_X86_RBX], 0xb0);
	assert_false(tk_regs_has(&caller, TK_X86_RDI));
}

TEST(says_why_it_stops)
{
	struct tk_rule rule;
	struct tk_regs caller;

	tk_arch_x86_64.frame_size_rule(48, false, &rule);
	assert_int_equal(step(&rule, &caller), TK_STOP_NOT_COPIED);
	rule.regs[0].how = TK_REG_UNDEFINED;
	assert_int_equal(step(&rule, &caller), TK_STOP_COMPLETE);
	tk_arch_x86_64.frame_pointer_rule(&rule);
	assert_int_equal(step(&rule, &caller), TK_STOP_NO_REGISTER);
}

TEST(a_register_that_was_popped_keeps_its_value)
{
	struct tk_rule rule;
	struct tk_regs caller;

	tk_arch_x86_64.frame_size_rule(0, false, &rule);
	tk_rule_add(&rule, TK_X86_RBX, TK_REG_AT_OFFSET, -16);
	assert_int_equal(step(&rule, &caller), TK_STOP_NONE);
	assert_true(tk_regs_has(&caller, TK_X86_RBX));
	assert_int_equal(caller.at[TK_X86_RBX], 0xb0);
}

TEST(vfork_keeps_its_return_address_in_a_register)
{
	struct tk_rule rule = { .cfa_reg = TK_X86_RSP, .ra_reg = TK_X86_RIP };
	struct tk_regs caller;

	tk_rule_add(&rule, TK_X86_RIP, TK_REG_IN_REGISTER, TK_X86_RDI);
	assert_int_equal(step(&rule, &caller), TK_STOP_NONE);
	assert_int_equal(caller.pc, 0xd0);
}

/* The value, or the reason for none. The bytes start with their length. */
static uint64_t evaluate(uint64_t pc, const char *bytes, size_t len)
{
	struct tk_rule rule = { .exprs = (const uint8_t *)bytes, .exprs_len = (uint32_t)len };
	struct tk_regs regs = regs_at(pc);
	uint64_t value;
	enum tk_stop stop = tk_evaluate(&rule, 0, &regs, &memory, NULL, &value);

	return stop ? stop : value;
}

TEST(evaluates_expressions)
{
	/* A PLT stub's: sp + 8, and 8 more from its eleventh byte on. */
	static const char plt[] = "\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22";

	assert_int_equal(evaluate(CODE + 6, BYTES(plt)), SP + 8);
	assert_int_equal(evaluate(CODE + 11, BYTES(plt)), SP + 16);
	assert_int_equal(evaluate(0, BYTES("\x04\x77\x20\x06\x06")), 0xa2);
	/* 30 1 2, rotated to 2 30 1, and then 30 - 1. */
	assert_int_equal(evaluate(0, BYTES("\x05\x4e\x31\x32\x17\x1c")), 29);
}

TEST(refuses_bad_expressions)
{
	assert_int_equal(evaluate(0, BYTES("\x03\x2f\xfd\xff")), TK_STOP_NO_RULE); /* an endless loop */
	assert_int_equal(evaluate(0, BYTES("\x03\x31\x30\x1b")), TK_STOP_NO_RULE); /* 1 / 0 */
	assert_int_equal(evaluate(0, BYTES("\x01\x22")), TK_STOP_NO_RULE);
	assert_int_equal(evaluate(0, BYTES("\x09\x31")), TK_STOP_NO_RULE);
	assert_int_equal(evaluate(0, BYTES("\x02\x31\x06")), TK_STOP_NOT_COPIED);
}

static struct tk_code code_of(const char *bytes, size_t len)
{
	return (struct tk_code){ .elf_addr = CODE, .window = { (uint8_t *)bytes, len } };
}

static void assert_cfa(const struct tk_rule *rule, unsigned reg, int offset)
{
	assert_int_equal(rule->cfa_reg, reg);
	assert_int_equal(rule->cfa_off, offset);
}

TEST(analysis_gives_one_answer_from_both_ends)
{
	/* push %rbx; sub $32,%rsp; call; add $32,%rsp; pop %rbx; ret */
	struct tk_code code =
		code_of(BYTES("\x53\x48\x83\xec\x20\xe8\0\0\0\1\x48\x83\xc4\x20\x5b\xc3"));
	static const int offsets[][2] = { { 0, 8 },   { 1, 16 },  { 5, 48 },
		                              { 10, 48 }, { 14, 16 }, { 15, 8 } };
	struct tk_rule rule;

	for (size_t i = 0; i < TK_COUNT(offsets); i++) {
		uint64_t pc = CODE + (uint64_t)offsets[i][0];

		assert_true(tk_x86_epilogue_rule(&code, pc, false, &rule));
		assert_cfa(&rule, TK_X86_RSP, offsets[i][1]);
		assert_int_equal(!!tk_rule_for(&rule, TK_X86_RBX), offsets[i][1] > 8);
		assert_int_equal(tk_x86_prologue_rule(&code, CODE, pc, &rule), TK_REACH_YES);
		assert_cfa(&rule, TK_X86_RSP, offsets[i][1]);
	}
}

TEST(analysis_does_not_run_on_past_a_call_that_never_returns)
{
	/* push %rax; call; and the next function: push %rbx; pop %rbx; ret */
	struct tk_code code = code_of(BYTES("\x50\xe8\0\0\0\1\x53\x5b\xc3"));
	struct tk_rule rule;

	assert_false(tk_x86_epilogue_rule(&code, CODE + 1, false, &rule));
	assert_false(tk_x86_epilogue_rule(&code, CODE + 6, true, &rule));
}

TEST(analysis_sees_a_frame_pointer_restored_by_a_load)
{
	/* V8's tail call: mov 0(%rbp),%rbp; add $40,%rsp; jmp *%rcx */
	struct tk_code code = code_of(BYTES("\x48\x8b\x6d\x00\x48\x83\xc4\x28\xff\xe1"));
	struct tk_rule rule;

	assert_true(tk_x86_epilogue_rule(&code, CODE, false, &rule));
	assert_cfa(&rule, TK_X86_RBP, 16);
	assert_int_equal(tk_rule_for(&rule, TK_X86_RBP)->value, -16);
}

TEST(a_return_address_follows_a_call)
{
	/* call +16; call *8(%r12); mov %rax,%rbx */
	struct tk_code code = code_of(BYTES("\xe8\x10\0\0\0\x41\xff\x54\x24\x08\x48\x89\xc3"));

	assert_int_equal(tk_arch_x86_64.call_before(&code, CODE + 5).target_elf_addr, CODE + 21);
	assert_true(tk_arch_x86_64.call_before(&code, CODE + 10).found);
	assert_false(tk_arch_x86_64.call_before(&code, CODE + 13).found);
}

RUN(T(restores_what_was_saved_and_forgets_what_calls_destroy), T(says_why_it_stops),
    T(a_register_that_was_popped_keeps_its_value), T(vfork_keeps_its_return_address_in_a_register),
    T(evaluates_expressions), T(refuses_bad_expressions),
    T(analysis_gives_one_answer_from_both_ends),
    T(analysis_does_not_run_on_past_a_call_that_never_returns),
    T(analysis_sees_a_frame_pointer_restored_by_a_load), T(a_return_address_follows_a_call))
