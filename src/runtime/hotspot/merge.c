/* From a sample of a JVM to its whole stack. */
#include "base/text.h"
#include "runtime/hotspot/step.h"

static const char inlining_warning[] =
	"this JVM does not tell which inlined method is running, so their time is shown in the method "
	"that they are compiled into\n"
	"To see them and their lines, start it with -XX:+UnlockDiagnosticVMOptions "
	"-XX:+DebugNonSafepoints, or launch it with --java-inlining.";

static enum tk_stop leave_generated_code(struct tk_guide *guide, struct tk_walk *walk,
                                         const struct tk_cursor *frame, struct tk_cursor *caller)
{
	struct tk_hotspot *jvm = (struct tk_hotspot *)guide;
	size_t count = walk->unwinder->frames.len;

	if (frame->regs.pc - guide->code_mem_addr >= guide->code_size)
		return TK_STOP_UNKNOWN_CODE;
	if (!tk_vec_resize(&jvm->frames, count))
		return TK_STOP_TOO_DEEP;
	if (!jvm->has_run_java)
		tk_hotspot_interpreter_read(&jvm->interpreter, &jvm->vm);
	jvm->has_run_java |= frame->regs.pc == jvm->call_stub_return_mem_addr;
	return tk_hotspot_step(jvm, walk, frame, &jvm->frames.at[count - 1], caller);
}

void *tk_hotspot_open(const struct tk_vm *found_vm, const struct tk_remote *remote,
                      struct tk_map *cache)
{
	static const struct tk_routine labels[TK_HOTSPOT_ROLE_COUNT] = {
		[TK_HOTSPOT_UNKNOWN] = { "[unknown Java method]", .kind = TK_KIND_JAVA,
		                         .flags = TK_FUNCTION_UNNAMED },
		[TK_HOTSPOT_INTERPRETED] = { "Interpreter", .kind = TK_KIND_JIT },
		[TK_HOTSPOT_CALL_STUB] = { "call_stub", .kind = TK_KIND_JIT },
		[TK_HOTSPOT_BARRIER] = { "[frames on the heap]", .kind = TK_KIND_RUNTIME_STATE },
	};
	struct tk_hotspot *jvm = calloc(1, sizeof(*jvm));

	if (!jvm)
		return NULL;
	memcpy(jvm->labels, labels, sizeof(labels));
	jvm->vm = (struct tk_hotspot_vm){ *found_vm, *remote, found_vm->layout };
	jvm->vm.skips_zero = tk_hotspot_skips_zero(&jvm->vm);
	jvm->stubs = (struct tk_hotspot_stubs){ cache, tk_hotspot_cache_open(&jvm->cache, &jvm->vm) };
	jvm->guide =
		(struct tk_guide){ 0, jvm->stubs.code.mem_addr, jvm->stubs.code.len, leave_generated_code };
	jvm->call_stub_return_mem_addr = tk_jvm_static(&jvm->vm, TK_JVM_CALL_STUB_RETURN);
	jvm->tells_inlining = tk_jvm_static(&jvm->vm, TK_JVM_TELLS_INLINING);
	return jvm;
}

static void sweep(struct tk_hotspot *jvm, const struct tk_aging *aging)
{
	tk_hotspot_cache_sweep(&jvm->cache, aging);
	tk_hotspot_methods_sweep(&jvm->methods, aging);
}

static size_t count_entries(const struct tk_hotspot *jvm)
{
	return jvm->cache.spots.len + jvm->cache.blobs.len + jvm->methods.all.len +
	       jvm->methods.classes.len;
}

void tk_hotspot_close(void *state)
{
	struct tk_hotspot *jvm = state;

	sweep(jvm, TK_AGING_END);
	tk_hotspot_interpreter_clear(&jvm->interpreter);
	tk_hotspot_stubs_clear(&jvm->stubs);
	tk_hotspot_threads_clear(&jvm->threads);
	tk_vec_clear(&jvm->frames);
	free(jvm);
}

static bool add_label(struct tk_merged *merged, struct tk_routine *routine)
{
	return tk_vec_push(&merged->frames, (struct tk_merged_frame){ routine });
}

static bool add_method(struct tk_hotspot *jvm, struct tk_merged *merged,
                       struct tk_hotspot_method *method, uint64_t index,
                       struct tk_merged_frame frame)
{
	frame.routine = &jvm->labels[TK_HOTSPOT_UNKNOWN];
	if (method && method->proved_ns == jvm->vm.time_ns) {
		frame.routine = &method->routine;
		frame.line = tk_hotspot_line_at(method, index);
	}
	return tk_vec_push(&merged->frames, frame);
}

static bool is_stub_routine(const struct tk_hotspot_frame *frame)
{
	return frame->role == TK_HOTSPOT_BLOB && !frame->spot->blob->method_mem_addr &&
	       tk_starts_with(frame->spot->blob->routine.name, "StubRoutines");
}

/* A native frame has no role. */
static bool is_leaf(const struct tk_hotspot_frame *frame)
{
	return !frame->role || is_stub_routine(frame);
}

/* False unless all of their methods are proved. Those stay so for as long as the epoch lasts. */
static bool name_scopes(struct tk_hotspot *jvm, struct tk_hotspot_spot *spot)
{
	if (jvm->vm.epoch && spot->named_epoch == jvm->vm.epoch)
		return true;
	spot->named_epoch = 0;
	for (size_t i = 0; i < spot->scopes.len; i++) {
		struct tk_hotspot_scope *scope = &spot->scopes.at[i];
		struct tk_hotspot_method *method =
			tk_hotspot_method_at(&jvm->methods, &jvm->vm, scope->method_mem_addr);

		if (!method || method->proved_ns != jvm->vm.time_ns)
			return false;
		if (method != scope->method)
			*scope = (struct tk_hotspot_scope){ scope->method_mem_addr, scope->index, method,
				                                tk_hotspot_line_at(method, scope->index) };
	}
	spot->named_epoch = spot->scopes.len ? jvm->vm.epoch : 0;
	return spot->scopes.len;
}

static bool add_scopes(struct tk_hotspot *jvm, struct tk_merged *merged,
                       struct tk_hotspot_spot *spot)
{
	struct tk_hotspot_scope own = { spot->blob->method_mem_addr, TK_HOTSPOT_NO_INDEX };
	struct tk_hotspot_scope *scopes = spot->scopes.len ? spot->scopes.at : &own;
	bool is_named = name_scopes(jvm, spot);
	bool ok = true;

	for (size_t count = spot->scopes.len ?: 1, i = count; ok && i--;) {
		struct tk_hotspot_scope *scope = &scopes[i];
		struct tk_merged_frame frame = { .tier = spot->blob->tier, .is_inlined = i + 1 < count };

		if (!is_named) {
			ok = add_method(jvm, merged,
			                tk_hotspot_method_at(&jvm->methods, &jvm->vm, scope->method_mem_addr),
			                scope->index, frame);
			continue;
		}
		frame.routine = &scope->method->routine;
		frame.line = scope->line;
		frame.row = &scope->row;
		ok = tk_vec_push(&merged->frames, frame);
	}
	return ok;
}

static bool add_compiled(struct tk_hotspot *jvm, struct tk_merged *merged,
                         const struct tk_hotspot_frame *frame)
{
	struct tk_hotspot_spot *spot = frame->spot;
	const struct tk_hotspot_blob *blob = spot->blob;

	/* A safepoint right after a leaf call is the next instruction's, such as a loop's poll. */
	bool is_exact = spot->is_safepoint && !(frame != jvm->frames.at && is_leaf(frame - 1));
	if (is_exact || (jvm->tells_inlining && frame->mem_addr >= blob->framed_mem_addr &&
	                 frame->mem_addr < blob->stubs_mem_addr))
		tk_hotspot_read_scopes(spot, is_exact, &jvm->methods, &jvm->vm);
	if (!spot->is_safepoint && !jvm->tells_inlining && !jvm->has_warned) {
		merged->warning = inlining_warning;
		jvm->has_warned = true;
	}
	return add_scopes(jvm, merged, spot);
}

static bool add_generated(struct tk_hotspot *jvm, struct tk_merged *merged,
                          const struct tk_hotspot_frame *frame)
{
	if (frame->method)
		return add_method(jvm, merged, frame->method,
		                  frame->bytecode_mem_addr - frame->method->code_mem_addr,
		                  (struct tk_merged_frame){ .tier = TK_TIER_INTERPRETED });
	if (frame->role != TK_HOTSPOT_BLOB)
		return add_label(merged, &jvm->labels[frame->role]);
	struct tk_routine *routine = &frame->spot->blob->routine;
	if (frame->spot->blob->method_mem_addr)
		return add_compiled(jvm, merged, frame);
	if (is_stub_routine(frame))
		routine = tk_hotspot_stub_at(&jvm->stubs, &jvm->vm, frame->mem_addr) ?: routine;
	return add_label(merged, routine);
}

bool tk_hotspot_unwind(void *state, const struct tk_vm_sample *sample, struct tk_merged *merged)
{
	struct tk_hotspot *jvm = state;
	const struct tk_unwinder *unwinder = sample->unwinder;
	bool ok = true;

	if (tk_aging_begin_sweep(&jvm->vm.aging, sample->time_ns, count_entries(jvm))) {
		sweep(jvm, &jvm->vm.aging);
		tk_aging_end_sweep(&jvm->vm.aging, count_entries(jvm));
	}
	tk_hotspot_begin(&jvm->vm, sample);
	jvm->frames.len = 0;
	merged->stop = tk_unwind(sample->unwinder, sample->space, sample->snapshot, &jvm->guide);
	merged->thread_name = tk_hotspot_thread_name(&jvm->threads, &jvm->vm, sample->tid);
	if (merged->stop == TK_STOP_IN_TRANSIT && tk_hotspot_is_gone(&jvm->vm))
		merged->stop = TK_STOP_EXITED;
	for (size_t i = unwinder->frames.len; ok && i--;) {
		const struct tk_unwound *frame = &unwinder->frames.at[i];

		if (i < jvm->frames.len &&
		    frame->mem_addr - jvm->guide.code_mem_addr < jvm->guide.code_size)
			ok = add_generated(jvm, merged, &jvm->frames.at[i]);
		else
			ok = tk_vec_push(&merged->frames, (struct tk_merged_frame){ .site = frame->site });
	}
	if (jvm->frames.len && jvm->frames.at->role == TK_HOTSPOT_BLOB && !jvm->frames.at->method) {
		const struct tk_hotspot_blob *blob = jvm->frames.at->spot->blob;

		if (blob->method_mem_addr)
			merged->running =
				(struct tk_generated_code){ (blob->print ^ tk_hash_u64(blob->mem_addr)) | 1,
				                            blob->code_mem_addr,
				                            blob->stubs_mem_addr - blob->code_mem_addr };
	}
	return ok;
}
