#include "runtime/go/go.h"

#include "unwind/arch/arch.h"

static const struct tk_wait_rule wait_rules[] = {
	/* Before 1.20 these all say "semacquire". */
	{ "sync.(\\*Mutex).Lock", TK_REASON_LOCK, "sync.Mutex.Lock" },
	{ "sync.(\\*RWMutex).Lock", TK_REASON_LOCK, "sync.RWMutex.Lock" },
	{ "sync.(\\*RWMutex).RLock", TK_REASON_LOCK, "sync.RWMutex.RLock" },
	{ "sync.(\\*WaitGroup).Wait", TK_REASON_CHILD, "sync.WaitGroup.Wait" },
	/* And these "IO wait". */
	{ "internal/poll.(\\*FD).Accept", TK_REASON_IDLE, "accept" },
	{ "net/http.(\\*connReader).backgroundRead", TK_REASON_IDLE, "IO wait" },
	{ "os.(\\*File).Read", TK_REASON_PIPE },
	{ "os.(\\*File).Write", TK_REASON_PIPE },
	{ "runtime.bgscavenge", TK_REASON_IDLE, "" },
	/* Threads with no goroutine to run. */
	{ "runtime.sysmon", TK_REASON_IDLE, "" },
	{ "runtime.find[Rr]unnable", TK_REASON_IDLE, "" },
	{ 0 },
};

static enum tk_origin recognise(const struct tk_module *module,
                                __attribute__((unused)) struct tk_exports *exports)
{
	return tk_elf_section(module->elf, ".go.buildinfo") ? TK_ORIGIN_VM : TK_ORIGIN_NONE;
}

/* A program that has only just begun has no goroutine yet, and its types may lack their addresses.
 */
static void probe(struct tk_vm *vm, const struct tk_remote *remote,
                  __attribute__((unused)) struct tk_map *cache, struct tk_error *err)
{
	struct tk_module *module = vm->module;
	uint64_t size;

	if (module->elf->machine != tk_arch_host()->machine || !tk_module_go(module)) {
		tk_error_set(err, 0, "it is no Go program that takibi can read");
		vm->presence = TK_RUNTIME_REFUSED;
		return;
	}
	if (!module->runtime_data) {
		tk_auto_free struct tk_go_layout *layout = calloc(1, sizeof(*layout));
		const char *missing =
			layout ? tk_go_find_layout(layout, module, remote, vm->bias) : "memory";

		if (missing) {
			tk_error_set(err, 0, "takibi cannot find %s, and needs Go 1.17 or later", missing);
			return;
		}
		layout->sets_labels =
			tk_go_find_named(tk_module_go(module), "runtime/pprof.runtime_setProfLabel", &size);
		layout->cgo_call_elf_addr =
			tk_go_find_named(tk_module_go(module), "runtime.asmcgocall", &layout->cgo_call_size);
		module->runtime_data = tk_move(layout);
	}
	const struct tk_go_layout *layout = vm->layout = module->runtime_data;
	vm->has_labels = layout->sets_labels;
	vm->had_run = true;
	vm->presence = TK_RUNTIME_READY;
}

const struct tk_runtime tk_runtime_go = {
	.name = "Go",
	.is_linked_in = true,
	.wait_rules = wait_rules,
	.recognise = recognise,
	.probe = probe,
	.copy_stacks = tk_go_copy_stacks,
	.add_labels = tk_go_add_labels,
};
