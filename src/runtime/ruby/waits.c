/* What Ruby's threads wait for: a Mutex, which a Monitor has inside it, or the GVL. */
#include "runtime/ruby/ruby.h"

#define WORD sizeof(uint64_t)
#define MOST_QUEUED 4096
#define LARGEST_FIBER 1024

enum {
	CONTEXT_FIBER = TK_RUBY_CONTEXT_THREAD - 1,
	/* From a thread's value to its locking_mutex, in words. Releases have one or the other. */
	VALUE_TO_MUTEX = 10,
	VALUE_TO_MUTEX_LATER = 11,
	DATA_TYPE = 0x0c,
	DATA_POINTER = 4,
};

#define BLOCK .runs_own_block = true

const struct tk_wait_rule tk_ruby_wait_rules[] = {
	{ "Kernel[#.]sleep", TK_REASON_SLEEP, "", BLOCK },
	{ "Thread#join", TK_REASON_CHILD, "thread", BLOCK },
	{ "Thread#value", TK_REASON_CHILD, "thread", BLOCK },
	{ "Process*.wait*", TK_REASON_CHILD, "process", BLOCK },
	{ "Kernel[#.]system", TK_REASON_CHILD, "process", BLOCK },
	{ "Kernel[#.]`", TK_REASON_CHILD, "process", BLOCK },
	{ "Thread::Mutex#lock", TK_REASON_LOCK, "Thread::Mutex", BLOCK },
	{ "Thread::Mutex#synchronize", TK_REASON_LOCK, "Thread::Mutex", BLOCK },
	{ "Monitor#*enter", TK_REASON_LOCK, "Thread::Mutex", BLOCK },
	{ "Monitor#*synchronize", TK_REASON_LOCK, "Thread::Mutex", BLOCK },
	{ "Thread::Mutex#sleep", TK_REASON_IDLE, "condition", BLOCK },
	{ "Thread::*Queue#*", TK_REASON_IDLE, "queue", BLOCK },
	{ "Thread.stop", TK_REASON_IDLE, "", BLOCK },
	{ "*S*#*accept*", TK_REASON_IDLE, "accept", BLOCK },
	{ 0 },
};

static uint64_t growth_of(const struct tk_vm *vm)
{
	return tk_ruby_recipe_of(&vm->recipe)->mutex_growth;
}

static bool is_thread(const struct tk_vm *vm, const struct tk_remote *remote, uint64_t mem_addr)
{
	return mem_addr &&
	       tk_ruby_member(remote, mem_addr, TK_RUBY_THREAD_VM) == vm->recipe.vm_mem_addr;
}

/* Its id follows its pthread_t. A parked thread has neither. */
static pid_t inner_tid_of(const struct tk_vm *vm, const struct tk_remote *remote, uint64_t thread)
{
	const struct tk_ruby_layout *layout = vm->layout;

	if (!is_thread(vm, remote, thread))
		return 0;
	uint64_t handle_mem_addr =
		layout->thread_handle
			? thread + layout->thread_handle
			: tk_ruby_member(remote, thread, TK_RUBY_THREAD_NATIVE) + layout->native_thread_handle;
	return (pid_t)tk_remote_word(remote, handle_mem_addr + WORD);
}

/* The queue's head is the one node that is in no thread, and the owner lies just before it. */
static void find_gvl(const struct tk_vm *vm, const struct tk_remote *remote, uint64_t thread,
                     struct tk_wait *wait, struct tk_holder *holder)
{
	const struct tk_ruby_layout *layout = vm->layout;
	uint64_t ractor = tk_ruby_member(remote, thread, TK_RUBY_THREAD_RACTOR);
	uint64_t node = thread + layout->thread_ready_node;

	wait->lock_mem_addr = ractor;
	holder->watch.lock_mem_addr = ractor;
	for (int i = 0; node && i < MOST_QUEUED; i++) {
		node = tk_remote_word(remote, node);
		if (is_thread(vm, remote, node - layout->thread_ready_node))
			continue;
		if (node - ractor > TK_RUBY_LARGEST_RACTOR)
			return;
		holder->watch.word_mem_addr =
			node - layout->gvl_owner_to_queue -
			(layout->gvl_owner_to_queue > TK_RUBY_MUTEX_SIZE ? growth_of(vm) : 0);
		/* Patch releases of 4.0 have one more thread between the two. */
		if (is_thread(vm, remote, tk_remote_word(remote, holder->watch.word_mem_addr - WORD)))
			holder->watch.word_mem_addr -= WORD;
		holder->watch.value = tk_remote_word(remote, holder->watch.word_mem_addr);
		holder->inner_tid = inner_tid_of(vm, remote, holder->watch.value);
		return;
	}
}

/* The rb_mutex_t of a Mutex, or 0. Ruby 4.0 has moved the pointer to the type on by a word. */
static uint64_t mutex_in(const struct tk_remote *remote, uint64_t object)
{
	uint64_t words[DATA_POINTER + 1];
	char name[8];

	if (!tk_remote_read(remote, object, words, sizeof(words)) ||
	    (words[0] & TK_RUBY_TYPE_MASK) != DATA_TYPE)
		return 0;
	for (size_t i = 2; i < DATA_POINTER; i++) {
		uint64_t type = words[i] & ~(uint64_t)TK_RUBY_POINTER_TAGS;

		if (strcmp(tk_remote_string(remote, tk_remote_word(remote, type), name, sizeof(name)),
		           "mutex") == 0)
			return words[DATA_POINTER];
	}
	return 0;
}

/* A mutex begins with its owner's fiber, which has its execution context inside it. From Ruby 4.0
 * it begins with a serial number and the thread. */
static uint64_t owner_of(const struct tk_vm *vm, const struct tk_remote *remote,
                         const struct tk_vm_status *waiter, const uint64_t mutex[2])
{
	uint64_t offset =
		waiter->context_mem_addr - tk_ruby_member(remote, waiter->context_mem_addr, CONTEXT_FIBER);

	if (offset < LARGEST_FIBER &&
	    tk_ruby_member(remote, mutex[0] + offset, CONTEXT_FIBER) == mutex[0])
		return tk_ruby_member(remote, mutex[0] + offset, TK_RUBY_CONTEXT_THREAD);
	return is_thread(vm, remote, mutex[1]) ? mutex[1] : 0;
}

bool tk_ruby_explain_wait(__attribute__((unused)) void **state, const struct tk_vm *vm,
                          const struct tk_remote *remote, struct tk_waiter waiter,
                          struct tk_wait *wait, struct tk_holder *holder)
{
	const struct tk_ruby_layout *layout = vm->layout;
	uint64_t shift =
		(uint64_t)tk_ruby_recipe_of(&vm->recipe)->thread_status - layout->thread_status;
	struct tk_vm_status status;
	uint64_t objects[2];
	uint64_t words[2];

	if (!waiter.thread_mem_addr ||
	    !tk_ruby_inspect_thread(vm, remote, waiter.thread_mem_addr, &status))
		return false;
	if (status.waits_for_lock) {
		tk_wait_set(wait, TK_REASON_INTERPRETER_LOCK, "GVL");
		find_gvl(vm, remote, waiter.thread_mem_addr, wait, holder);
		return true;
	}
	tk_remote_read(remote,
	               waiter.thread_mem_addr + layout->thread_value + shift + growth_of(vm) +
	                   VALUE_TO_MUTEX * WORD,
	               objects, sizeof(objects));
	uint64_t mutex = mutex_in(remote, objects[0])
	                     ?: mutex_in(remote, objects[VALUE_TO_MUTEX_LATER - VALUE_TO_MUTEX]);
	if (!tk_remote_read(remote, mutex, words, sizeof(words)))
		return false;
	tk_wait_set(wait, TK_REASON_LOCK, "Thread::Mutex");
	wait->lock_mem_addr = mutex;
	holder->watch = (struct tk_watch){ mutex, mutex, words[0] };
	holder->inner_tid =
		words[0] ? inner_tid_of(vm, remote, owner_of(vm, remote, &status, words)) : 0;
	return true;
}
