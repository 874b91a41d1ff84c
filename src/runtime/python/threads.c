/* Python's threads, for sampling those that are not running. */
#include "runtime/python/python.h"

#define MOST_THREADS 100000
#define MOST_INTERPRETERS 10000

static uint64_t newest_interpreter(const struct tk_vm *vm, const struct tk_remote *remote)
{
	const struct tk_python_layout *layout = vm->layout;

	return tk_remote_word(remote,
	                      vm->bias + layout->runtime_elf_addr + layout->runtime_interpreters);
}

/* It follows the head of their list. */
uint64_t tk_python_main_interpreter(const struct tk_vm *vm, const struct tk_remote *remote)
{
	const struct tk_python_layout *layout = vm->layout;

	return tk_remote_word(remote, vm->bias + layout->runtime_elf_addr +
	                                  layout->runtime_interpreters + sizeof(uint64_t));
}

void tk_python_list_threads(const struct tk_vm *vm, const struct tk_remote *remote,
                            tk_mem_addrs *threads)
{
	const struct tk_python_layout *layout = vm->layout;
	uint64_t interpreter = newest_interpreter(vm, remote);

	for (int i = 0; interpreter && i < MOST_INTERPRETERS; i++) {
		uint64_t thread = tk_remote_word(remote, interpreter + layout->interpreter_threads);

		while (thread && threads->len < MOST_THREADS &&
		       tk_remote_word(remote, thread + layout->thread_interpreter) == interpreter &&
		       tk_vec_push(threads, thread))
			thread = tk_remote_word(remote, thread + layout->thread_next);
		interpreter = tk_remote_word(remote, interpreter + layout->interpreter_next);
	}
}

/* A state names a thread before that has started, and after it has gone. libc's key is the proof.
 */
bool tk_python_inspect_thread(const struct tk_vm *vm, const struct tk_remote *remote,
                              uint64_t thread_mem_addr, struct tk_vm_status *status)
{
	const struct tk_python_recipe *recipe = tk_python_recipe_of(&vm->recipe);
	uint64_t handle = tk_remote_word(remote, thread_mem_addr + recipe->offsets.thread_id);
	uint64_t keys =
		recipe->block.keys ? tk_remote_word(remote, handle + recipe->block.keys) : handle;

	if (!thread_mem_addr || tk_remote_word(remote, keys + recipe->block.state) != thread_mem_addr)
		return false;
	*status = (struct tk_vm_status){
		.thread_mem_addr = thread_mem_addr,
		.thread_pointer = handle + recipe->block.to_thread_pointer,
		.inner_tid = (pid_t)tk_remote_word(remote, handle + recipe->block.tid),
	};
	return status->inner_tid > 0;
}
