/* aarch64 on literal instructions and stacks. It has what an emulator's ticks never land on. */
#include "unit.h"

#include "object/arch/arch.h"
#include "runtime/hotspot/arch/arch.h"
#include "runtime/ruby/arch/arch.h"
#include "runtime/ruby/jit.h"
#include "runtime/v8/arch/arch.h"
#include "unwind/arch/aarch64.h"
#include "unwind/unwind.h"

#define CODE 0x10000
#define SP 0x7000
#define ARCH (&tk_arch_aarch64)
#define WINDOW(words) \
	{ \
		.elf_addr = CODE, .window = {(uint8_t *)(words), sizeof(words) } \
	}

#define PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define SET_FP 0x910003fd      /* mov x29, sp */
#define CALL 0x94000040        /* bl .+0x100 */
#define RETURN 0xd65f03c0

static int32_t return_offset(const struct tk_rule *rule)
{
	const struct tk_reg_rule *saved = tk_rule_for(rule, TK_A64_LR);

	return saved ? saved->value : 0;
}

/* As gcc lays it out, with the record at the bottom. */
static uint32_t signed_function[] = {
	0xd503233f,             /* paciasp */
	0xa9bd7bfd,             /* stp x29, x30, [sp, #-48]! */
	SET_FP,     0xf9000bf3, /* str x19, [sp, #16] */
	CALL,       0xf9400bf3, /* ldr x19, [sp, #16] */
	0xa8c37bfd,             /* ldp x29, x30, [sp], #48 */
	0xd50323bf,             /* autiasp */
	RETURN,
};

TEST(a_frame_is_followed_through_each_instruction_in_both_directions)
{
	struct tk_code code = WINDOW(signed_function);

	for (uint64_t i = 0; i < TK_COUNT(signed_function); i++) {
		bool has_frame = i >= 2 && i <= 6;
		struct tk_rule rules[2];

		assert_true(ARCH->epilogue_rule(&code, CODE + 4 * i, false, &rules[0]));
		assert_int_equal(ARCH->prologue_rule(&code, CODE, CODE + 4 * i, &rules[1]), TK_REACH_YES);
		for (size_t n = 0; n < TK_COUNT(rules); n++) {
			assert_int_equal(rules[n].cfa_reg, TK_A64_SP);
			assert_int_equal(rules[n].cfa_off, has_frame ? 48 : 0);
			assert_int_equal(return_offset(&rules[n]), has_frame ? -40 : 0);
		}
	}
}

TEST(old_clangs_cfi_is_mended_in_a_prologue_and_an_epilogue)
{
	uint32_t words[] = {
		0xd10083ff /* sub sp, sp, #32 */,         0xa9017bfd /* stp x29, x30, [sp, #16] */, CALL,
		0xa9417bfd /* ldp x29, x30, [sp, #16] */, 0x910083ff /* add sp, sp, #32 */,         RETURN
	};
	struct tk_code code = WINDOW(words);
	struct tk_rule rule;

	ARCH->entry_rule(&rule);
	assert_true(ARCH->mend_rule(&code, CODE, CODE + 4, &rule));
	assert_int_equal(rule.cfa_off, 32);
	assert_int_equal(return_offset(&rule), 0);
	ARCH->frame_pointer_rule(&rule);
	assert_false(ARCH->mend_rule(&code, CODE, CODE + 8, &rule));
	assert_true(ARCH->mend_rule(&code, CODE, CODE + 20, &rule));
	assert_int_equal(rule.cfa_reg, TK_A64_SP);
	assert_int_equal(rule.cfa_off, 0);
}

TEST(a_call_that_never_returns_does_not_lend_the_next_functions_frame)
{
	uint32_t words[] = { 0xa9bd7bfd, CALL, PUSH_RECORD, POP_RECORD, RETURN };
	struct tk_code code = WINDOW(words);
	struct tk_rule rule;

	assert_true(ARCH->epilogue_rule(&code, CODE + 8, true, &rule));
	assert_int_equal(rule.cfa_off, 48);
}

TEST(a_leaf_returns_by_the_link_register_which_its_caller_then_lacks)
{
	struct tk_regs regs = { .pc = CODE };
	struct tk_regs caller;
	struct tk_rule rule;

	ARCH->entry_rule(&rule);
	tk_regs_set(&regs, TK_A64_SP, SP);
	assert_int_equal(tk_unwind_step(ARCH, &rule, &regs, &(struct tk_memory){ 0 }, &caller),
	                 TK_STOP_NO_REGISTER);
	tk_regs_set(&regs, TK_A64_LR, 0x1234);
	assert_int_equal(tk_unwind_step(ARCH, &rule, &regs, &(struct tk_memory){ 0 }, &caller), 0);
	assert_int_equal(caller.pc, 0x1234);
	assert_int_equal(caller.at[TK_A64_SP], SP);
	assert_false(tk_regs_has(&caller, TK_A64_LR));
}

TEST(a_signal_frame_gives_the_link_register_too)
{
	uint32_t words[] = { 0xd2801168, TK_A64_SVC };
	uint64_t frame[72] = { [39 + TK_A64_LR] = 0x1234, SP + 0x2000, 0x5678 };
	struct tk_span span = { SP, (const uint8_t *)frame, sizeof(frame) };
	struct tk_code code = WINDOW(words);
	struct tk_regs regs = { 0 };
	struct tk_regs caller;
	struct tk_rule rule;

	tk_regs_set(&regs, TK_A64_SP, SP);
	assert_true(ARCH->signal_rule(&code, CODE, true, &rule));
	assert_int_equal(tk_unwind_step(ARCH, &rule, &regs, &(struct tk_memory){ &span, 1 }, &caller),
	                 0);
	assert_int_equal(caller.pc, 0x5678);
	assert_int_equal(caller.at[TK_A64_SP], SP + 0x2000);
	assert_true(tk_regs_has(&caller, TK_A64_LR));
	assert_int_equal(caller.at[TK_A64_LR], 0x1234);
}

TEST(a_signature_takes_the_bits_that_addresses_leave)
{
	for (unsigned bits = 39; bits <= 48; bits++) {
		tk_auto(tk_space_clear) struct tk_space space = { 0 };
		uint64_t top = UINT64_C(1) << bits;

		tk_space_map(&space, &(struct tk_mapping){ top - 0x20000, top - 0x10000 });
		assert_int_equal(tk_walk_address_mask(ARCH, &space), top - 1);
		assert_int_equal(tk_walk_address_mask(&tk_arch_x86_64, &space), UINT64_MAX);
	}
}

TEST(stubs_are_read_with_and_without_a_landing_pad)
{
	uint32_t words[] = { 0xd503245f /* bti c */, 0xb0000090 /* adrp x16, .+0x11000 */,
		                 0xf9400e11 /* ldr x17, [x16, #24] */ };
	struct tk_reader code = tk_reader_of(words, sizeof(words));

	assert_int_equal(tk_object_aarch64.stub_slot(code, CODE + 0x120), CODE + 0x11018);
	assert_int_equal(tk_object_aarch64.stub_slot(tk_reader_at(&code, 4), CODE), CODE + 0x11018);
	assert_int_equal(tk_object_aarch64.stub_slot(tk_reader_at(&code, 8), CODE), 0);
}

/* With pages of 64 KiB, the mapping of the code starts at the file's first byte, as its headers'
 * does.
 */
TEST(one_large_page_of_a_file_serves_two_segments)
{
	struct tk_segment segments[] = { { PT_LOAD, PF_R, 0, 0, 0x9000, 0x9000 },
		                             { PT_LOAD, PF_R | PF_X, 0x9000, 0x19000, 0x3000, 0x3000 } };
	struct tk_elf elf = { .segments = { .at = segments, .len = TK_COUNT(segments) } };
	uint64_t found;

	assert_true(tk_elf_bias(&elf, 0x550000 + 0x10000, 0, &found));
	assert_int_equal(found, 0x550000);
	assert_true(tk_elf_code_address(&elf, 0x9010, &found));
	assert_int_equal(found, 0x19010);
}

TEST(v8s_code_has_no_frame_until_it_sets_the_frame_pointer)
{
	uint32_t words[] = {
		PUSH_RECORD, SET_FP, CALL, 0x910003bf /* mov sp, x29 */, POP_RECORD, RETURN
	};
	struct tk_code code = WINDOW(words);
	struct tk_rule rule;

	for (uint64_t i = 0; i < TK_COUNT(words); i++)
		assert_int_equal(tk_v8_aarch64.frameless_rule(&code, CODE + 4 * i, &rule), i < 2 || i == 5);
}

TEST(a_java_method_takes_its_frame_down)
{
	uint32_t words[] = { 0xa9427bfd /* ldp x29, x30, [sp, #32] */, 0x9100c3ff /* add sp, sp, #48 */,
		                 0xf941ab88 /* ldr x8, [x28, #848] */, 0x54000048 /* b.hi */, RETURN };
	struct tk_code code = WINDOW(words);

	for (uint64_t i = 0; i < TK_COUNT(words); i++) {
		struct tk_hotspot_shape shape = { 0 };

		tk_hotspot_aarch64.look_ahead(&code, CODE + 4 * i, false, false, &shape);
		assert_int_equal(shape.form, i ? TK_FRAME_BY_SP : TK_FRAME_WHOLE);
		assert_int_equal(shape.offset, i == 1 ? 48 : 0);
		assert_false(shape.saved_fp);
	}
}

/* YJIT's entry pushes a record, and then three registers. */
TEST(yjit_returns_to_the_interpreters_call)
{
	const uint64_t back = CODE + 0x40;
	uint64_t stack[] = { 1, 0, 2, 0, 3, 0, SP + 0x100, back | UINT64_C(0x5a) << 48 };
	struct tk_span span = { SP, (const uint8_t *)stack, sizeof(stack) };
	struct tk_snapshot snapshot = { .stack = { &span, 1 } };
	struct tk_module interpreter = { .id = 1 };
	tk_auto(tk_space_clear) struct tk_space space = { 0 };
	tk_auto(tk_unwinder_clear) struct tk_unwinder unwinder;
	struct tk_cursor frame = { .site = TK_SITE_ANONYMOUS };
	struct tk_cursor caller;

	tk_unwinder_init(&unwinder, ARCH);
	tk_space_map(&space, &(struct tk_mapping){ CODE, CODE + 0x1000, 0, &interpreter });
	struct tk_walk walk = { &unwinder, &unwinder.sites,
		                    ARCH,      &space,
		                    &snapshot, .address_mask = tk_walk_address_mask(ARCH, &space) };
	uint32_t site = tk_walk_find_site(&walk, back, true);
	tk_walk_site(&walk, site)->call = (struct tk_call){ true, true };
	tk_regs_set(&frame.regs, TK_A64_SP, SP);
	tk_regs_set(&frame.regs, TK_A64_FP, SP + 48);
	tk_regs_set(&frame.regs, TK_A64_LR, back);
	assert_true(tk_ruby_leave_jit(&tk_ruby_aarch64, &walk, &interpreter,
	                              &(struct tk_vm_thread){ 0 }, &frame, &caller));
	assert_int_equal(caller.regs.pc, back);
	assert_int_equal(caller.regs.at[TK_A64_SP], SP + sizeof(stack));
	assert_int_equal(caller.regs.at[TK_A64_FP], SP + 0x100);
}

RUN(T(a_frame_is_followed_through_each_instruction_in_both_directions),
    T(old_clangs_cfi_is_mended_in_a_prologue_and_an_epilogue),
    T(a_call_that_never_returns_does_not_lend_the_next_functions_frame),
    T(a_leaf_returns_by_the_link_register_which_its_caller_then_lacks),
    T(a_signal_frame_gives_the_link_register_too),
    T(a_signature_takes_the_bits_that_addresses_leave),
    T(stubs_are_read_with_and_without_a_landing_pad),
    T(one_large_page_of_a_file_serves_two_segments),
    T(v8s_code_has_no_frame_until_it_sets_the_frame_pointer), T(a_java_method_takes_its_frame_down),
    T(yjit_returns_to_the_interpreters_call))
