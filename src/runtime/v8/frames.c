#include "runtime/v8/frames.h"

#include "runtime/v8/arch/arch.h"

/* The builtins are the only code of this size that has no CFI. */
#define LEAST_BUILTINS_SIZE (512 * TK_KIB)
#define HOST TK_OF_HOST(tk_v8)
#define CODE_WINDOW 256
#define LONGEST_CALL 8

/* What is known of a site in V8's binary. The rest of the value is a rule's id. */
enum {
	IS_KNOWN = 1,
	IS_BUILTIN = 2,
	IS_INTERPRETER = 4,
	FLAG_BITS = 3
};

/* One physical frame. */
struct frame {
	struct tk_v8 *v8;
	struct tk_walk *walk;
	const struct tk_cursor *cursor;
	size_t index;
	bool has_own;    /* the frame pointer is its own, and not its caller's */
	bool is_foreign; /* its code is in no heap, and a perf map may name it */
};

/* 0 if it has yet to be pushed. */
static uint64_t slot(const struct frame *frame, enum tk_v8_value offset)
{
	const struct tk_regs *regs = &frame->cursor->regs;
	uint64_t mem_addr = regs->at[frame->walk->arch->fp_reg] +
	                    (uint64_t)(int64_t)frame->v8->functions.heap.at[offset];
	uint64_t word = 0;

	if (frame->has_own && mem_addr >= regs->at[frame->walk->arch->sp_reg])
		tk_memory_read(&frame->walk->snapshot->stack, mem_addr, sizeof(word), &word);
	return word;
}

static void add(const struct frame *frame, struct tk_merged_frame merged)
{
	frame->v8->has_failed |=
		!tk_vec_push(&frame->v8->steps, (struct tk_v8_step){ frame->index, merged });
}

static void add_label(const struct frame *frame, enum tk_v8_label label)
{
	frame->v8->unnamed_count += label == TK_V8_UNKNOWN;
	add(frame, (struct tk_merged_frame){ &frame->v8->labels[label] });
}

static void add_function(const struct frame *frame, struct tk_v8_function *function,
                         uint64_t source, struct tk_merged_frame merged)
{
	uint32_t position = tk_v8_source_position(source);

	merged.routine = function ? &function->routine : &frame->v8->labels[TK_V8_UNKNOWN];
	merged.line = function && position ? tk_v8_line_at(function, position - 1) : 0;
	++*(function ? &frame->v8->named_count : &frame->v8->unnamed_count);
	add(frame, merged);
}

static uint64_t shared_of_closure(const struct frame *frame)
{
	const struct tk_v8_heap *heap = &frame->v8->functions.heap;

	return tk_v8_field(heap, slot(frame, TK_V8_FRAME_CLOSURE), heap->at[TK_V8_CLOSURE_SHARED]);
}

/* Nothing says when an isolate last collected before takibi first looked at it. For the samples
 * from that moment, it must do that the closure leads to the same function. */
static bool is_proved(const struct frame *frame, const struct tk_v8_proof *proof,
                      const struct tk_v8_function *function)
{
	frame->v8->isolate = proof->isolate;
	return frame->v8->sample->time_ns >= proof->since_ns ||
	       (proof->isolate->epoch == 1 && function &&
	        tk_v8_function_of(&frame->v8->functions, proof->isolate, shared_of_closure(frame)) ==
	            function);
}

/* A closure is proof by itself if there has been no collection of any kind. */
static struct tk_v8_function *function_of_closure(const struct frame *frame)
{
	struct tk_v8_functions *functions = &frame->v8->functions;
	uint64_t time_ns = frame->v8->sample->time_ns;
	uint64_t shared =
		tk_v8_is_reference(slot(frame, TK_V8_FRAME_CONTEXT)) ? shared_of_closure(frame) : 0;
	struct tk_v8_isolate *isolate =
		tk_v8_is_reference(shared)
			? tk_v8_isolate_at(&functions->isolates, &functions->heap, shared, time_ns)
			: NULL;
	struct tk_v8_function *function =
		isolate ? tk_v8_function_of(functions, isolate, shared) : NULL;

	return function && tk_v8_isolate_was_still(isolate, &functions->heap) &&
	               time_ns >= TK_MAX(isolate->count_since_ns, isolate->epoch_since_ns)
	           ? function
	           : NULL;
}

static const struct tk_v8_bytecode *bytecode_of(const struct frame *frame)
{
	struct tk_v8 *v8 = frame->v8;
	const struct tk_v8_bytecode *bytecode =
		tk_v8_bytecode_at(&v8->bytecodes, &v8->functions, slot(frame, TK_V8_FRAME_BYTECODE),
	                      slot(frame, TK_V8_FRAME_CLOSURE), v8->sample->time_ns);

	return bytecode && is_proved(frame, &bytecode->proof, bytecode->function) ? bytecode : NULL;
}

static void add_bytecode(const struct frame *frame, const struct tk_v8_bytecode *bytecode,
                         uint64_t offset, enum tk_tier tier)
{
	const struct tk_v8_run *run =
		bytecode && offset < bytecode->length ? tk_v8_run_at(&bytecode->sources, offset) : NULL;

	add_function(frame, bytecode ? bytecode->function : function_of_closure(frame),
	             run ? run->value : 0, (struct tk_merged_frame){ .tier = tier });
}

/* A handler has the offset in a register, and stores it in the frame only when it calls. */
static void add_interpreted(const struct frame *frame)
{
	const int32_t *at = frame->v8->functions.heap.at;
	const struct tk_regs *regs = &frame->walk->snapshot->regs;
	const struct tk_v8_bytecode *bytecode = bytecode_of(frame);
	uint64_t start = (uint64_t)at[TK_V8_BYTECODE_START] - 1;
	uint64_t offset = (uint64_t)tk_v8_smi(slot(frame, TK_V8_FRAME_OFFSET)) - start;

	if (frame->index == 1 && bytecode && tk_regs_has(regs, (uint64_t)at[TK_V8_BYTECODE_REGISTER]) &&
	    tk_regs_has(regs, (uint64_t)at[TK_V8_OFFSET_REGISTER]) &&
	    regs->at[at[TK_V8_BYTECODE_REGISTER]] == slot(frame, TK_V8_FRAME_BYTECODE) &&
	    regs->at[at[TK_V8_OFFSET_REGISTER]] - start < bytecode->length)
		offset = regs->at[at[TK_V8_OFFSET_REGISTER]] - start;
	add_bytecode(frame, bytecode, offset, TK_TIER_INTERPRETED);
}

static void add_optimised(const struct frame *frame, const struct tk_v8_code *code, uint64_t offset)
{
	const struct tk_v8_run *run = tk_v8_run_at(&code->runs, offset);
	uint64_t source = run ? run->value : 0;
	struct tk_merged_frame merged = { .tier = TK_TIER_OPTIMISED, .is_inlined = true };

	/* A call is inlined into one that has a lower number. */
	for (size_t limit = code->inlinings.len, id;
	     (id = tk_v8_source_inlining(source)) && id <= limit; limit = id - 1) {
		add_function(frame, code->inlinings.at[id - 1].function, source, merged);
		source = code->inlinings.at[id - 1].source;
	}
	merged.is_inlined = false;
	add_function(frame, code->function, tk_v8_source_inlining(source) ? 0 : source, merged);
}

/* The window holds the code around the pc. */
static struct tk_code read_code(const struct frame *frame, uint64_t pc, uint8_t *bytes, size_t len)
{
	const struct tk_remote *remote = &frame->v8->functions.heap.remote;

	return (
		struct tk_code){ .elf_addr = pc - LONGEST_CALL,
		                 .window = { bytes, remote->read(remote, pc - LONGEST_CALL, bytes, len) } };
}

static bool is_interpreter_copy(const struct frame *frame)
{
	uint8_t bytes[LONGEST_CALL];

	if (!frame->cursor->is_return)
		return false;
	struct tk_code code = read_code(frame, frame->cursor->regs.pc, bytes, sizeof(bytes));
	return HOST->is_interpreter_return(&code, frame->cursor->regs.pc);
}

/* It begins by calling a builtin, which makes its frame. */
static void add_baseline(struct frame *frame, const struct tk_v8_code *code, uint64_t offset)
{
	const struct tk_v8_run *run = tk_v8_run_at(&code->runs, offset);

	if (run && offset < run->offset && slot(frame, TK_V8_FRAME_BYTECODE) != code->bytecode)
		frame->has_own = false;
	if (frame->has_own)
		add_bytecode(frame, bytecode_of(frame), run ? run->value : UINT64_MAX, TK_TIER_BASELINE);
	else
		add_label(frame, TK_V8_STUB);
}

/* For code that has gone, or that came too lately to be proved. A slot that the code does not use
 * can have an earlier frame's bytecode, which its closure then does not lead to. */
static bool add_by_slots(const struct frame *frame, enum tk_tier tier)
{
	struct tk_v8_heap *heap = &frame->v8->functions.heap;
	uint64_t reference = slot(frame, TK_V8_FRAME_BYTECODE);

	if (!tk_v8_is_reference(slot(frame, TK_V8_FRAME_CONTEXT)))
		return false;
	const struct tk_v8_bytecode *bytecode =
		reference && tk_v8_bytecode_of(heap, shared_of_closure(frame)) == reference
			? bytecode_of(frame)
			: NULL;
	struct tk_v8_function *function = bytecode ? bytecode->function : function_of_closure(frame);
	if (function)
		add_function(frame, function, 0, (struct tk_merged_frame){ .tier = tier });
	return function;
}

static bool is_wasm(const struct frame *frame)
{
	return slot(frame, TK_V8_FRAME_CONTEXT) ==
	       2 * (uint64_t)frame->v8->functions.heap.at[TK_V8_FRAME_OF_WASM];
}

/* As when its process has exited. */
static bool is_unmapped(const struct frame *frame, uint64_t mem_addr)
{
	return !tk_remote_read(&frame->v8->functions.heap.remote, mem_addr, &(uint8_t){ 0 }, 1);
}

static struct tk_generated_code extent_of(const struct tk_v8_code *code)
{
	const uint64_t identity[] = { code->mem_addr, code->size, code->kind, (uintptr_t)code->function,
		                          code->bytecode };

	return (struct tk_generated_code){ tk_hash_bytes(identity, sizeof(identity)) | 1,
		                               code->mem_addr, code->size };
}

static void add_generated(struct frame *frame)
{
	struct tk_v8 *v8 = frame->v8;
	uint64_t pc = frame->cursor->regs.pc - frame->cursor->is_return;
	struct tk_v8_isolate *isolate = NULL;
	const struct tk_v8_code *code = is_wasm(frame) ? NULL
	                                               : tk_v8_code_at(&v8->codes, &v8->functions, pc,
	                                                               v8->sample->time_ns, &isolate);
	bool is_script = tk_v8_is_reference(slot(frame, TK_V8_FRAME_CONTEXT));

	if (code && !is_proved(frame, &code->proof, code->function))
		code = NULL;
	if (code && !frame->index)
		v8->running = extent_of(code);
	if (code && code->kind == TK_V8_CODE_OPTIMISED) {
		add_optimised(frame, code, pc - code->mem_addr);
	} else if (code && code->kind == TK_V8_CODE_BASELINE) {
		add_baseline(frame, code, pc - code->mem_addr);
	} else if (code && code->kind == TK_V8_CODE_REGEXP) {
		add_label(frame, TK_V8_REGEXP);
	} else if (is_script && is_interpreter_copy(frame)) {
		add_interpreted(frame);
	} else if (!code && (isolate || (!is_wasm(frame) && is_unmapped(frame, pc)))) {
		if (!add_by_slots(frame, TK_TIER_NONE))
			add_label(frame, is_script || !frame->has_own ? TK_V8_UNKNOWN : TK_V8_STUB);
	} else if (code) {
		add_label(frame, TK_V8_STUB);
	} else {
		frame->is_foreign = true;
		add(frame, (struct tk_merged_frame){ 0 });
		v8->unnamed_count += is_script;
		if (is_wasm(frame))
			add_label(frame, TK_V8_WASM);
	}
}

/* The innermost can be making or leaving the frame of a function, or have its return address in a
 * register. */
static void add_builtin(const struct frame *frame, bool is_interpreter)
{
	add(frame, (struct tk_merged_frame){ 0 });
	if (is_interpreter && frame->has_own)
		add_interpreted(frame);
	else if (!frame->cursor->is_return)
		add_by_slots(frame, TK_TIER_NONE);
}

static bool is_among_builtins(const struct tk_site *site)
{
	const struct tk_cfi *cfi = &site->module->eh_frame;
	size_t rank = tk_vec_rank(&cfi->index, site->elf_addr);

	return site->module->elf && rank && rank < cfi->index.len &&
	       cfi->index.at[rank].start_elf_addr - cfi->index.at[rank - 1].start_elf_addr >=
	           LEAST_BUILTINS_SIZE;
}

static uint64_t learn_site(struct tk_v8 *v8, struct tk_walk *walk, const struct tk_cursor *cursor)
{
	const struct tk_site *site = tk_walk_site(walk, cursor->site);
	uint64_t key = cursor->regs.pc << 1 | cursor->is_return;
	uint64_t known = tk_map_get(&v8->builtin_sites, key);
	struct tk_code *code = &walk->sites->code;
	struct tk_rule rule;

	if (known)
		return known;
	known = IS_KNOWN;
	if (is_among_builtins(site)) {
		known |= IS_BUILTIN;
		tk_code_use(code, site->module->elf);
		if (cursor->is_return && HOST->is_interpreter_return(code, site->next_elf_addr))
			known |= IS_INTERPRETER;
		if (!cursor->is_return && HOST->frameless_rule(code, site->next_elf_addr, &rule))
			known |= (uint64_t)tk_table_intern(&v8->builtin_rules, &rule) << FLAG_BITS;
	}
	tk_map_put(&v8->builtin_sites, key, known);
	return known;
}

static bool leave_frameless(const struct frame *frame, const struct tk_rule *rule,
                            struct tk_cursor *caller)
{
	uint8_t bytes[LONGEST_CALL];

	if (tk_walk_try(frame->walk, rule, frame->cursor, caller))
		return false;
	if (caller->site != TK_SITE_ANONYMOUS)
		return true;
	struct tk_code code = read_code(frame, caller->regs.pc, bytes, sizeof(bytes));
	return !code.window.len || frame->walk->arch->call_before(&code, caller->regs.pc).found;
}

/* A frame that the deoptimiser has made can return to a place that no call precedes. */
static enum tk_stop leave_frame(const struct frame *frame, struct tk_cursor *caller)
{
	struct tk_walk *walk = frame->walk;
	const struct tk_regs *regs = &frame->cursor->regs;
	struct tk_rule rule;

	walk->arch->frame_pointer_rule(&rule);
	enum tk_stop stop =
		tk_unwind_step(walk->arch, &rule, regs, &walk->snapshot->stack, &caller->regs);
	if (stop)
		return stop;
	caller->is_return = true;
	caller->site = tk_walk_find_site(walk, caller->regs.pc &= walk->address_mask, true);
	if (tk_walk_site(walk, caller->site)->method == TK_METHOD_TABLE)
		tk_walk_settle_sp(walk, caller);
	return caller->site && caller->regs.at[walk->arch->sp_reg] > regs->at[walk->arch->sp_reg]
	           ? TK_STOP_NONE
	           : TK_STOP_NO_RULE;
}

enum tk_stop tk_v8_leave(struct tk_guide *guide, struct tk_walk *walk,
                         const struct tk_cursor *cursor, struct tk_cursor *caller)
{
	struct tk_v8 *v8 = (struct tk_v8 *)guide;
	struct frame frame = { v8, walk, cursor, walk->unwinder->frames.len - 1 };
	uint64_t known = cursor->site == TK_SITE_ANONYMOUS ? 0 : learn_site(v8, walk, cursor);
	bool has_rule = known >> FLAG_BITS;
	uint8_t bytes[CODE_WINDOW];
	struct tk_rule rule;

	if (known && !(known & IS_BUILTIN))
		return TK_STOP_UNKNOWN_CODE;
	if (has_rule)
		rule = v8->builtin_rules.at[known >> FLAG_BITS];
	if (!known && !cursor->is_return) {
		struct tk_code code = read_code(&frame, cursor->regs.pc, bytes, sizeof(bytes));

		has_rule = HOST->frameless_rule(&code, cursor->regs.pc, &rule);
	}
	bool has_left = has_rule && leave_frameless(&frame, &rule, caller);
	frame.has_own = !has_left;
	if (known)
		add_builtin(&frame, known & IS_INTERPRETER);
	else
		add_generated(&frame);
	struct tk_guide *other = v8->sample->other_code;
	struct tk_cursor told;
	if (frame.is_foreign && !other->leave_generated_code(other, walk, cursor, &told)) {
		*caller = told;
		return TK_STOP_NONE;
	}
	if (has_left)
		return TK_STOP_NONE;
	walk->arch->entry_rule(&rule);
	return !frame.has_own && leave_frameless(&frame, &rule, caller) ? TK_STOP_NONE
	                                                                : leave_frame(&frame, caller);
}
