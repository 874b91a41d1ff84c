/* Finding a Python's state and making its recipe. Nothing here needs a symbol that stripping
 * removes, and the way to a thread is checked against the live process before it is believed. */
#include "runtime/pthreads.h"
#include "runtime/python/python.h"

#define MOST_TRIED_THREADS 16
#define WORD sizeof(uint64_t)
#define GLIBC_BLOCK_COUNT 32
#define GLIBC_BLOCK_SIZE 512
#define MUSL_KEYS_SIZE 1024

static bool look_among(const struct tk_remote *remote, uint64_t start, size_t size, uint64_t wanted,
                       uint16_t *offset)
{
	uint64_t words[MUSL_KEYS_SIZE / WORD];
	size_t count = start ? remote->read(remote, start, (uint8_t *)words, size) / WORD : 0;

	for (size_t i = 0; i < count; i++) {
		if (words[i] == wanted) {
			*offset += i * WORD;
			return true;
		}
	}
	return false;
}

/* Finds where libc keeps the value of the pthread key that is this thread's state. */
static bool find_key_in(const struct tk_remote *remote, uint64_t handle, uint64_t state_mem_addr,
                        struct tk_python_recipe *recipe)
{
	struct tk_pthread_layout thread;

	if (!tk_pthread_find_layout(remote, handle, &thread))
		return false;
	recipe->first_thread_pointer = tk_pthread_first_pointer(remote, handle, &thread);
	for (size_t i = 0; i < (thread.first_keys ? GLIBC_BLOCK_COUNT : 1); i++) {
		uint16_t pointer = thread.keys + i * WORD;
		bool is_inside = thread.first_keys && !i;

		recipe->block = (struct tk_python_thread_block){ is_inside ? 0 : pointer,
			                                             is_inside ? thread.first_keys : 0,
			                                             thread.tid, thread.to_thread_pointer };
		if (look_among(remote, tk_remote_word(remote, handle + pointer),
		               thread.first_keys ? GLIBC_BLOCK_SIZE : MUSL_KEYS_SIZE, state_mem_addr,
		               &recipe->block.state))
			return true;
	}
	return false;
}

static bool find_key(const struct tk_vm *vm, const struct tk_remote *remote,
                     const tk_mem_addrs *threads, struct tk_python_recipe *recipe)
{
	const struct tk_python_layout *layout = vm->layout;

	/* The oldest are last, and the likeliest to have started. */
	for (size_t i = threads->len; i-- && threads->len - i <= MOST_TRIED_THREADS;) {
		uint64_t handle = tk_remote_word(remote, threads->at[i] + layout->tick.thread_id);

		if (find_key_in(remote, handle, threads->at[i], recipe))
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
