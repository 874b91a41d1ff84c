/* What Python's threads and tasks wait for. Of its locks, only the GIL names its holder. */
#include "runtime/python/python.h"

/* A struct _gil_runtime_state, from its holder on, with its two conditions and their mutexes. */
#define GIL_SIZE 200

#define THREADING .file = "*/threading.py"
#define ASYNCIO(name) .file = "*/asyncio/" name ".py"

/* Before 3.11 a method has no class in its name. */
const struct tk_wait_rule tk_python_wait_rules[] = {
	{ "take_gil*", TK_REASON_INTERPRETER_LOCK, "GIL", .overrules = true },
	{ "tstate_wait_attach*", TK_REASON_GC, "", .overrules = true },
	{ "PyThread_acquire_lock*", TK_REASON_LOCK, "threading.Lock" },
	{ "_PyMutex_LockTimed*", TK_REASON_LOCK, "threading.Lock" },
	{ "_queue_SimpleQueue_get*", TK_REASON_IDLE, "queue" },
	{ "*", TK_REASON_IDLE, "queue", .file = "*/_queue.*" },
	{ "time_sleep*", TK_REASON_SLEEP, "" },
	{ "*join", TK_REASON_CHILD, "thread", THREADING },
	{ "_shutdown", TK_REASON_CHILD, "thread", THREADING },
	{ "*acquire", TK_REASON_LOCK, "threading.Semaphore", THREADING },
	{ "*wait", TK_REASON_IDLE, "condition", THREADING },
	{ "*[gp][eu]t", TK_REASON_IDLE, "queue", .file = "*/queue.py" },
	{ "_worker", TK_REASON_IDLE, "queue", .file = "*/concurrent/futures/thread.py" },
	{ "*result", TK_REASON_CHILD, "future", .file = "*/concurrent/futures/_base.py" },
	{ "*accept", TK_REASON_IDLE, "accept", .file = "*/socket.py" },
	{ "sleep", TK_REASON_SLEEP, "", ASYNCIO("tasks") },
	{ "_wait", TK_REASON_CHILD, "task", ASYNCIO("tasks") },
	{ "*__aexit__", TK_REASON_CHILD, "task", ASYNCIO("taskgroups") },
	{ "*acquire", TK_REASON_LOCK, "asyncio.Lock", ASYNCIO("locks") },
	{ "*wait", TK_REASON_IDLE, "condition", ASYNCIO("locks") },
	{ "*[gp][eu]t", TK_REASON_IDLE, "queue", ASYNCIO("queues") },
	{ "*_wait_for_data", TK_REASON_NETWORK, "stream", ASYNCIO("streams") },
	{ "*_drain_helper", TK_REASON_NETWORK, "stream", ASYNCIO("streams") },
	{ "*sock_*", TK_REASON_NETWORK, "socket", ASYNCIO("selector_events") },
	{ "*_wait", TK_REASON_CHILD, "process", ASYNCIO("base_subprocess") },
	{ 0 },
};

/* With musl each waiter sleeps on a node on its own stack, and a condition has a list of those. */
static bool is_listed(const struct tk_remote *remote, uint64_t gil, uint64_t futex_mem_addr)
{
	enum {
		FIRST_NODE = 32,
		NEXT_NODE = 8,
		NODE_FUTEX = 20,
		MOST_NODES = 1000
	};
	uint64_t node = tk_remote_word(remote, gil + FIRST_NODE);

	for (int i = 0; node && node + NODE_FUTEX != futex_mem_addr && i < MOST_NODES; i++)
		node = tk_remote_word(remote, node + NEXT_NODE);
	return node + NODE_FUTEX == futex_mem_addr;
}

bool tk_python_explain_wait(__attribute__((unused)) void **state, const struct tk_vm *vm,
                            const struct tk_remote *remote, struct tk_waiter waiter,
                            struct tk_wait *wait, struct tk_holder *holder)
{
	const struct tk_python_recipe *recipe = tk_python_recipe_of(&vm->recipe);
	uint64_t gil = recipe->gil_holder_mem_addr;
	struct tk_vm_status status;
	uint64_t words[2]; /* the last holder, and whether it still is */

	if (wait->futex_mem_addr - gil >= GIL_SIZE && !(wait->futex_mem_addr && recipe->block.keys &&
	                                                is_listed(remote, gil, wait->futex_mem_addr)))
		return false;
	tk_wait_set(wait, TK_REASON_INTERPRETER_LOCK, "GIL");
	wait->lock_mem_addr = holder->watch.lock_mem_addr = gil;
	if (waiter.wants_holder && tk_remote_read(remote, gil, words, sizeof(words)) &&
	    (uint32_t)words[1] && tk_python_inspect_thread(vm, remote, words[0], &status)) {
		holder->watch = (struct tk_watch){ gil, gil, words[0] };
		holder->inner_tid = status.inner_tid;
	}
	return true;
}
