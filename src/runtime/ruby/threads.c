/* Ruby's threads, for sampling those that are not running. */
#include "runtime/ruby/arch/arch.h"
#include "runtime/ruby/ruby.h"

#define WORD sizeof(uint64_t)
#define MOST_THREADS 100000
#define MOST_RACTORS 10000
#define THREAD_WORDS 40

/* Adds the threads of a ring from this node on. Returns the node that is none: the list's head. */
static uint64_t follow_ring(const struct tk_vm *found_vm, const struct tk_remote *remote,
                            uint64_t node, tk_mem_addrs *threads)
{
	uint64_t words[TK_RUBY_THREAD_VM + 1];

	while (threads->len < MOST_THREADS && tk_remote_read(remote, node, words, sizeof(words)) &&
	       words[TK_RUBY_THREAD_VM] == found_vm->recipe.vm_mem_addr && tk_vec_push(threads, node))
		node = words[0];
	return node;
}

/* Where a ractor keeps its lists changes with patch releases. The main ractor shows where: it is
 * the first in the VM's list, as the main thread is in its own. */
void tk_ruby_list_threads(const struct tk_vm *found_vm, const struct tk_remote *remote,
                          tk_mem_addrs *threads)
{
	uint64_t list_head = found_vm->recipe.vm_mem_addr + TK_RUBY_VM_RACTORS * WORD;
	uint64_t vm[TK_RUBY_VM_MAIN_THREAD + 1];

	tk_remote_read(remote, found_vm->recipe.vm_mem_addr, vm, sizeof(vm));
	uint64_t threads_offset = follow_ring(found_vm, remote, vm[TK_RUBY_VM_MAIN_THREAD], threads) -
	                          vm[TK_RUBY_VM_MAIN_RACTOR];
	uint64_t node = vm[TK_RUBY_VM_RACTORS];
	uint64_t node_offset = node - vm[TK_RUBY_VM_MAIN_RACTOR];

	if (threads_offset > TK_RUBY_LARGEST_RACTOR || node_offset > TK_RUBY_LARGEST_RACTOR)
		return;
	for (int i = 0; i < MOST_RACTORS && (node = tk_remote_word(remote, node)) && node != list_head;
	     i++)
		follow_ring(found_vm, remote, tk_remote_word(remote, node - node_offset + threads_offset),
		            threads);
}

bool tk_ruby_inspect_thread(const struct tk_vm *found_vm, const struct tk_remote *remote,
                            uint64_t thread_mem_addr, struct tk_vm_status *status)
{
	const struct tk_ruby_layout *layout = found_vm->layout;
	uint64_t thread[THREAD_WORDS];
	uint64_t machine[3];

	if (!tk_remote_read(remote, thread_mem_addr, thread, sizeof(thread)) ||
	    thread[TK_RUBY_THREAD_VM] != found_vm->recipe.vm_mem_addr)
		return false;
	uint64_t context = thread[layout->thread_context / WORD];
	size_t unblocker =
		layout->thread_unblocker + tk_ruby_recipe_of(&found_vm->recipe)->mutex_growth % (2 * WORD);
	uint64_t next_in_queue = thread[layout->thread_ready_node / WORD];

	tk_remote_read(remote, context + layout->context_stack_start, machine, sizeof(machine));
	*status = (struct tk_vm_status){
		.thread_mem_addr = thread_mem_addr,
		.context_mem_addr = context,
		.stack_start_mem_addr = machine[0],
		.stack_size = machine[2],
		.waits_for_lock = next_in_queue &&
		                  next_in_queue != thread_mem_addr + layout->thread_ready_node &&
		                  !(layout->thread_unblocker && thread[unblocker / WORD]),
		.is_parked = layout->thread_coroutine && !thread[TK_RUBY_THREAD_NATIVE],
	};
	return true;
}

void tk_ruby_parked_regs(const struct tk_vm *found_vm, const struct tk_remote *remote,
                         const struct tk_vm_status *status, struct tk_regs *regs)
{
	const struct tk_ruby_layout *layout = found_vm->layout;
	uint64_t shift =
		(uint64_t)tk_ruby_recipe_of(&found_vm->recipe)->thread_status - layout->thread_status;

	TK_OF_HOST(tk_ruby)->coroutine_regs(
		remote, tk_remote_word(remote, status->thread_mem_addr + layout->thread_coroutine + shift),
		regs);
}
