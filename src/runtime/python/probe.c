/* Finding a Python's state and making its recipe. Nothing here needs a symbol that stripping
 * removes, and the way to a thread is checked against the live process before it is believed. */
#include "runtime/python/arch/arch.h"
#include "runtime/python/python.h"

#define MOST_TRIED_THREADS 16

static bool find_key(const struct tk_vm *vm, const struct tk_remote *remote,
                     const tk_mem_addrs *threads, struct tk_python_recipe *recipe)
{
	const struct tk_python_layout *layout = vm->layout;

	/* The oldest are last, and the likeliest to have started. */
	for (size_t i = threads->len; i-- && threads->len - i <= MOST_TRIED_THREADS;) {
		uint64_t thread_pointer = tk_remote_word(remote, threads->at[i] + layout->tick.thread_id);

		if (tk_python_find_key(remote, thread_pointer, threads->at[i], &recipe->block))
			return true;
	}
	return false;
}

void tk_python_probe(struct tk_vm *vm, const struct tk_remote *remote,
                     __attribute__((unused)) struct tk_map *cache, struct tk_error *err)
{
	tk_auto(tk_vec_clear) tk_mem_addrs threads = { 0 };
	struct tk_module *module = vm->module;

	module->runtime_data = module->runtime_data ?: tk_python_layout_of(module->elf, err);
	const struct tk_python_layout *layout = vm->layout = module->runtime_data;
	if (!layout) {
		vm->presence = TK_RUNTIME_REFUSED;
		return;
	}
	uint64_t interpreter = tk_python_main_interpreter(vm, remote);
	if (!interpreter)
		return;
	struct tk_python_recipe recipe = {
		vm->bias + layout->runtime_elf_addr,
		.runtime = TK_RECIPE_OF_PYTHON,
		.collecting_mem_addr =
			layout->is_free_threaded ? 0 : interpreter + layout->interpreter_collecting,
		.offsets = layout->tick,
	};
	recipe.gil_holder_mem_addr = layout->runtime_gil_holder
	                                 ? recipe.vm_mem_addr + layout->runtime_gil_holder
	                                 : interpreter + layout->interpreter_gil_holder;
	tk_python_list_threads(vm, remote, &threads);
	if (!find_key(vm, remote, &threads, &recipe)) {
		tk_error_set(err, 0, "its threads did not fit the layout of Python 3.%d", layout->minor);
		return;
	}
	memcpy(&vm->recipe, &recipe, sizeof(recipe));
	vm->presence = TK_RUNTIME_READY;
	vm->had_run = true;
}
