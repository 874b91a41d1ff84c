#include "runtime/hotspot/waits.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/threads.h"

#define CONCURRENT "java.util.concurrent."
#define ANONYMOUS_OWNER 1
#define LOCK_STACK_SIZE 8
#define MOST_CLASSES 1024
#define CLASS_LIFE_NS TK_SECOND

const struct tk_wait_rule tk_hotspot_wait_rules[] = {
	{ "java.lang.Thread.sleep*", TK_REASON_SLEEP, "" },
	{ "java.lang.Thread.join", TK_REASON_CHILD, "thread" },
	{ "java.lang.*Process*.waitFor*", TK_REASON_CHILD, "process" },
	{ "java.lang.ProcessHandleImpl.waitForProcessExit0", TK_REASON_IDLE, "" },
	{ CONCURRENT "locks.ReentrantLock*", TK_REASON_LOCK, CONCURRENT "locks.ReentrantLock" },
	{ CONCURRENT "locks.ReentrantReadWriteLock*", TK_REASON_LOCK,
	  CONCURRENT "locks.ReentrantReadWriteLock" },
	{ CONCURRENT "locks.StampedLock*", TK_REASON_LOCK, CONCURRENT "locks.StampedLock" },
	{ CONCURRENT "Semaphore*", TK_REASON_LOCK, CONCURRENT "Semaphore" },
	{ "java.net.ServerSocket.accept", TK_REASON_IDLE, "accept" },
	{ "sun.nio.ch.ServerSocketChannelImpl.accept", TK_REASON_IDLE, "accept" },
	/* These have names only where libjvm has its symbols. */
	{ "ObjectMonitor::enter*", TK_REASON_LOCK, "Java monitor" },
	{ "SafepointSynchronize::block", TK_REASON_GC, "safepoint", .overrules = true },
	{ "VMThread::wait_until_executed", TK_REASON_GC, "safepoint" },
	{ "VMThread::execute", TK_REASON_GC, "safepoint" },
	{ "ZPageAllocator::alloc_page_stall", TK_REASON_GC, "allocation stall" },
	/* The process's first thread only waits for the one that runs main(). */
	{ "JLI_Launch", TK_REASON_IDLE, "" },
	{ 0 },
};

struct class
{
	char name[sizeof(((struct tk_wait *)0)->on)];
	size_t outer_len;     /* of the part before any '$' */
	uint32_t owner_field; /* if it is a synchronizer that has an owner; or 0 */
	bool is_lock;         /* as the thing that a thread is parked for */
};

struct waits {
	struct tk_hotspot_vm vm;
	struct tk_hotspot_threads threads;
	struct tk_map classes; /* by address, which another can take after an unloading */
	uint64_t classes_since_ns;
	uint64_t last_owner; /* a JavaThread, which is tried first */
};

static void forget_classes(struct waits *waits)
{
	for (size_t i = 0; i < waits->classes.cap; i++)
		free(tk_map_pointer(waits->classes.slots[i].value));
	tk_map_clear(&waits->classes);
	waits->classes_since_ns = waits->vm.time_ns;
}

void tk_hotspot_end_waits(void *state)
{
	struct waits *waits = state;

	forget_classes(waits);
	tk_hotspot_threads_clear(&waits->threads);
	free(waits);
}

static void study_class(const struct tk_hotspot_vm *vm, uint64_t mem_addr, struct class *class)
{
	static const char *const locks[] = { "locks.Reentrant", "locks.StampedLock", "Semaphore" };
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };

	if (!tk_hotspot_add_symbol(vm, tk_jvm_get(vm, mem_addr, TK_JVM_CLASS_NAME), &name))
		return;
	tk_hotspot_tidy_class_name(&name);
	snprintf(class->name, sizeof(class->name), "%s", tk_buffer_string(&name));
	class->outer_len = strcspn(class->name, "$");
	for (size_t i = 0; tk_starts_with(class->name, CONCURRENT) && i < TK_COUNT(locks); i++)
		class->is_lock |= tk_starts_with(class->name + strlen(CONCURRENT), locks[i]);
	if (class->is_lock)
		class->owner_field = tk_hotspot_find_field(vm, mem_addr, "exclusiveOwnerThread");
}

/* NULL if the object is not there. */
static const struct class *class_of(struct waits *waits, uint64_t object)
{
	uint64_t mem_addr =
		object ? tk_hotspot_class_of(&waits->threads.objects, &waits->vm, object) : 0;

	if (waits->classes.len == MOST_CLASSES ||
	    waits->vm.time_ns - waits->classes_since_ns > CLASS_LIFE_NS)
		forget_classes(waits);
	struct class *class = tk_map_get_pointer(&waits->classes, mem_addr);
	if (!class && mem_addr && (class = calloc(1, sizeof(*class)))) {
		study_class(&waits->vm, mem_addr, class);
		if (!tk_map_put_pointer(&waits->classes, mem_addr, class))
			free(tk_move(class));
	}
	return class && *class->name ? class : NULL;
}

static bool is_on_lock_stack(const struct tk_hotspot_vm *vm, uint64_t thread, uint64_t object)
{
	uint64_t start =
		tk_jvm_offset(vm, TK_JVM_LOCK_STACK) + tk_jvm_offset(vm, TK_JVM_LOCK_STACK_BASE);
	/* The top counts from the start of the thread. */
	uint64_t top = (uint32_t)tk_jvm_get(vm, thread + tk_jvm_offset(vm, TK_JVM_LOCK_STACK),
	                                    TK_JVM_LOCK_STACK_TOP);
	uint64_t objects[LOCK_STACK_SIZE];

	if (top <= start || !tk_remote_read(&vm->remote, thread + start, objects, sizeof(objects)))
		return false;
	for (size_t i = 0; i < TK_MIN((top - start) / sizeof(*objects), TK_COUNT(objects)); i++) {
		if (objects[i] == object)
			return true;
	}
	return false;
}

/* A monitor's owner is a thread, its id, or an address in its stack. One that was inflated by a
 * waiter is anonymous, and then the object is among those that its owner has locked. */
static bool owns(const struct tk_hotspot_vm *vm, uint64_t thread, uint64_t owner, uint64_t object)
{
	if (!thread || owner == thread)
		return thread;
	if (owner == ANONYMOUS_OWNER)
		return object && tk_jvm_has(vm, TK_JVM_LOCK_STACK) && is_on_lock_stack(vm, thread, object);
	if (tk_jvm_has(vm, TK_JVM_OWNER_ID))
		return tk_jvm_get(vm, thread, TK_JVM_OWNER_ID) == owner;
	return tk_jvm_get(vm, thread, TK_JVM_STACK_BASE) - owner <
	       tk_jvm_get(vm, thread, TK_JVM_STACK_SIZE);
}

static uint64_t find_monitor_owner(struct waits *waits, uint64_t owner, uint64_t object)
{
	const struct tk_map *listed = tk_hotspot_list_threads(&waits->threads, &waits->vm);

	for (size_t i = 0; i < listed->cap; i++) {
		if (listed->slots[i].value == owner)
			return owner;
	}
	if (owns(&waits->vm, waits->last_owner, owner, object))
		return waits->last_owner;
	for (size_t i = 0; i < listed->cap; i++) {
		if (owns(&waits->vm, listed->slots[i].value, owner, object))
			return waits->last_owner = listed->slots[i].value;
	}
	return 0;
}

static void explain_monitor(struct waits *waits, uint64_t monitor, bool wants_holder,
                            struct tk_wait *wait, struct tk_holder *holder)
{
	const struct tk_hotspot_vm *vm = &waits->vm;
	uint64_t object = tk_hotspot_handled(&waits->threads.objects, vm,
	                                     tk_jvm_get(vm, monitor, TK_JVM_MONITOR_OBJECT));
	const struct class *class = class_of(waits, object);
	uint64_t owner = tk_jvm_get(vm, monitor, TK_JVM_MONITOR_OWNER);

	tk_wait_set(wait, TK_REASON_LOCK, class ? class->name : "Java monitor");
	wait->lock_mem_addr = monitor;
	holder->watch =
		(struct tk_watch){ monitor, monitor + tk_jvm_offset(vm, TK_JVM_MONITOR_OWNER), owner };
	if (owner && wants_holder)
		holder->inner_tid = tk_hotspot_inner_tid(vm, find_monitor_owner(waits, owner, object));
}

/* ZGC leaves references to an old copy of a moved object, whose owner would be stale. */
static bool explain_parking(struct waits *waits, uint64_t thread, struct tk_wait *wait,
                            struct tk_holder *holder)
{
	const struct tk_hotspot_vm *vm = &waits->vm;
	const struct tk_hotspot_objects *objects = &waits->threads.objects;
	uint64_t object = objects->thread_blocker ? tk_hotspot_thread_object(objects, vm, thread) : 0;
	uint64_t blocker =
		object ? tk_hotspot_reference_at(objects, vm, object + objects->thread_blocker) : 0;
	const struct class *class = class_of(waits, blocker);

	if (!class || !class->is_lock)
		return false;
	tk_wait_set(wait, TK_REASON_LOCK, class->name);
	wait->on[class->outer_len] = '\0';
	wait->lock_mem_addr = blocker;
	if (!class->owner_field || objects->uses_zgc)
		return true;
	uint64_t field = blocker + class->owner_field;
	uint64_t word = tk_remote_word(&vm->remote, field);
	uint64_t owner = tk_hotspot_reference_at(objects, vm, field);
	uint64_t owner_thread = owner ? tk_remote_word(&vm->remote, owner + objects->thread_peer) : 0;

	holder->watch = (struct tk_watch){ blocker, field, objects->narrow_oops ? (uint32_t)word : word,
		                               objects->narrow_oops };
	if (owner_thread && tk_hotspot_thread_object(objects, vm, owner_thread) == owner &&
	    tk_remote_word(&vm->remote, field) == word)
		holder->inner_tid = tk_hotspot_inner_tid(vm, owner_thread);
	return true;
}

bool tk_hotspot_explain_wait(void **state, const struct tk_vm *found_vm,
                             const struct tk_remote *remote, struct tk_waiter waiter,
                             struct tk_wait *wait, struct tk_holder *holder)
{
	struct waits *waits = *state = *state ?: calloc(1, sizeof(*waits));

	if (!waits || !waiter.tid)
		return false;
	waits->vm =
		(struct tk_hotspot_vm){ *found_vm, *remote, found_vm->layout, .time_ns = tk_now_ns() };
	uint64_t thread = tk_hotspot_find_thread(&waits->threads, &waits->vm, waiter.tid);
	if (!thread)
		return false;
	tk_hotspot_learn_objects(&waits->threads.objects, &waits->vm);
	uint64_t monitor = tk_jvm_get(&waits->vm, thread, TK_JVM_PENDING_MONITOR);
	if (!monitor)
		return explain_parking(waits, thread, wait, holder);
	explain_monitor(waits, monitor, waiter.wants_holder, wait, holder);
	return true;
}
