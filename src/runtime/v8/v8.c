/* Recognising V8, and telling by names and paths whose code a frame is. */
#include "runtime/v8/v8.h"

#include "base/text.h"
#include "runtime/patterns.h"
#include "runtime/v8/layout.h"

static enum tk_origin recognise(const struct tk_module *module, struct tk_exports *exports)
{
	if (tk_ends_with(module->path, ".node"))
		return TK_ORIGIN_EXTENSION;
	return tk_exports_find(exports, "_ZN2v82V810GetVersionEv") ? TK_ORIGIN_VM : TK_ORIGIN_NONE;
}

static bool is_plumbing(const char *function)
{
	/* clang-format off */
	static const char *const patterns[] = {
		/* the interpreter, and the ways into and out of JavaScript */
		"Builtins_*Handler", "Builtins_Interpreter*", "Builtins_Baseline*", "Builtins_JS*Entry*",
		"Builtins_JSRunMicrotasks*", "Builtins_CEntry*", "Builtins_Call*", "Builtins_Construct*",
		"Builtins_JS*ConstructStub*", "Builtins_AdaptorWith*", "Builtins_ResumeGeneratorTrampoline",
		"Builtins_*JSToWasm*", "Builtins_WasmToJs*", "Builtins_Reflect[AC]*", "Builtins_FunctionPrototype[AC]*",
		"Builtins_PromiseFulfillReactionJob", "Builtins_Async*Closure",
		"v8::internal::(anonymous namespace)::Invoke*", "v8::internal::Execution::*",
		"v8::internal::*HandleApiCall*", "v8::internal::FunctionCallbackArguments::Call*",
		"v8::Function::Call*", "v8::Object::CallAs*", "v8impl::*", "v8::internal::MicrotaskQueue::*", "v8::MicrotasksScope::*",
		"node::*MakeCallback*", "node::InternalCallbackScope::*",
		NULL,
	};
	/* clang-format on */

	return tk_matches_any(function, patterns);
}

static enum tk_origin place(const char *path, struct tk_buffer *package)
{
	const char *name = NULL;

	for (const char *found = path; (found = strstr(found, "/node_modules/")); found++)
		name = found + strlen("/node_modules/");
	if (!name)
		return tk_starts_with(path, "node:") ? TK_ORIGIN_STANDARD_LIBRARY : TK_ORIGIN_APP;
	size_t len = strcspn(name, "/");
	if (*name == '@' && name[len])
		len += 1 + strcspn(name + len + 1, "/");
	tk_buffer_add(package, name, len);
	return TK_ORIGIN_GEM;
}

/* All that is needed of the process is found from its stacks. */
static void probe(struct tk_vm *vm, __attribute__((unused)) const struct tk_remote *remote,
                  __attribute__((unused)) struct tk_map *cache, struct tk_error *err)
{
	struct tk_module *module = vm->module;

	vm->layout = module->runtime_data = module->runtime_data ?: tk_v8_layout_of(module->elf, err);
	vm->presence = vm->layout ? TK_RUNTIME_READY : TK_RUNTIME_REFUSED;
	vm->had_run = true;
}

/* The first runs a loop of its own, which would pass for the idle one. */
static const struct tk_wait_rule wait_rules[] = {
	{ "node::SyncProcessRunner::*", TK_REASON_CHILD, "process" },
	{ "v8::internal::FutexEmulation::Wait*", TK_REASON_LOCK, "Atomics.wait" },
	{ 0 },
};

const struct tk_runtime tk_runtime_v8 = {
	.name = "JavaScript",
	.wait_rules = wait_rules,
	.recognise = recognise,
	.is_plumbing = is_plumbing,
	.place = place,
	.probe = probe,
	.open = tk_v8_open,
	.close = tk_v8_close,
	.unwind = tk_v8_unwind,
};
