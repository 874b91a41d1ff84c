/* The agent that a JVM loads. The JVM chooses objects by their bytes, and tells of those that it
 * has collected by their tags. The numbers are those of the JVM Tool Interface's specification,
 * version 11, so that no JDK is needed to build it. */
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/util.h"
#include "hooks/allocators.h"

#define JVMTI_VERSION_11 0x300b0000
/* The preloaded library may be numbering samples in the same process. */
#define FIRST_ID (UINT64_C(1) << 62)
#define PATCH_INTERVAL_NS (100 * TK_MS)

enum function {
	JNI_GET_ENV = 7,
	SET_EVENT_MODE = 2,
	DEALLOCATE = 47,
	GET_CLASS_SIGNATURE = 48,
	SET_TAG = 107,
	SET_EVENT_CALLBACKS = 122,
	ADD_CAPABILITIES = 142,
	RELINQUISH_CAPABILITIES = 143,
	SET_SAMPLING_INTERVAL = 156,
};

enum event {
	FIRST_EVENT = 50,
	VM_DEATH = 51,
	COLLECTION_FINISH = 82,
	OBJECT_FREE = 83,
	SAMPLED_OBJECT = 86,
};

/* Bits, from 0. Only one agent at a time can have the last. */
#define CAN_TAG_AND_FOLLOW (UINT64_C(1) << 0 | UINT64_C(1) << 31 | UINT64_C(1) << 32)
#define CAN_SAMPLE (UINT64_C(1) << 43)

/* A pointer to a table of functions, which count from 1. */
typedef void *const *const *interface;
#define CALL(table, function, ...) \
	((int (*)(interface, ...))(*(table))[(function)-1])(table, __VA_ARGS__)

static struct {
	interface tool;
	atomic_bool is_sampling;
	bool patches;
	_Atomic uint64_t patch_ns;
	_Atomic uint64_t newest_id;
	char own_path[128]; /* of a copy that was made for this JVM, or "" */
} shared;

static const char *primitive_name(char letter)
{
	static const char names[][sizeof("Zboolean")] = { "Bbyte", "Cchar", "Ddouble", "Ffloat",
		                                              "Iint",  "Jlong", "Sshort",  "Zboolean" };

	for (size_t i = 0; i < TK_COUNT(names); i++) {
		if (*names[i] == letter)
			return names[i] + 1;
	}
	return "";
}

/* From [Ljava/lang/String; to java.lang.String[]. A lambda loses what changes from run to run. */
static void spell(const char *signature, char *name)
{
	const char *type = signature + strspn(signature, "[");
	const char *text = *type == 'L' ? type + 1 : primitive_name(*type);
	const char *lambda = strstr(text, "$$Lambda");
	size_t len = lambda ? (size_t)(lambda - text) + strlen("$$Lambda") : strcspn(text, ".;");
	size_t i = 0;

	for (; i < len && i < TK_RING_CLASS_SIZE - 1; i++)
		name[i] = (char)(text[i] == '/' ? '.' : text[i]);
	for (; signature < type && i < TK_RING_CLASS_SIZE - 2; signature++, i += 2)
		memcpy(name + i, "[]", 2); /* NOLINT(bugprone-not-null-terminated-result): it was zeroed */
}

static void name_class(const struct tk_hook_allocation *allocation, char *name)
{
	char *signature = NULL;

	if (CALL(shared.tool, GET_CLASS_SIGNATURE, allocation->context, &signature, NULL) != 0)
		return;
	spell(signature, name);
	CALL(shared.tool, DEALLOCATE, signature);
}

static void listen_for(enum event event, bool listens)
{
	CALL(shared.tool, SET_EVENT_MODE, (int)listens, (int)event, NULL);
}

static void stop(void)
{
	if (!atomic_exchange(&shared.is_sampling, false))
		return;
	listen_for(SAMPLED_OBJECT, false);
	listen_for(COLLECTION_FINISH, false);
	CALL(shared.tool, RELINQUISH_CAPABILITIES, (uint64_t[2]){ CAN_SAMPLE });
	tk_allocators_unpatch();
}

static void on_object(interface tool, __attribute__((unused)) void *jni,
                      __attribute__((unused)) void *thread, void *object, void *class, int64_t size)
{
	if (!tk_ring_is_open()) {
		stop();
		return;
	}
	uint64_t id = tk_hook_sample(&(struct tk_hook_allocation){
		(uint64_t)size, .flags = TK_ALLOCATION_IS_COLLECTED, name_class, class });
	if (!id)
		return;
	if (CALL(tool, SET_TAG, object, id) != 0)
		tk_ring_tell((struct tk_heap_change){ TK_HEAP_COLLECTOR_LOST });
	if (shared.patches && tk_now_ns() >= shared.patch_ns) {
		shared.patch_ns = tk_now_ns() + PATCH_INTERVAL_NS;
		tk_allocators_patch();
	}
}

static void note_collector(uint64_t freed_id)
{
	struct tk_alloc_ring *ring = tk_ring_enter();

	if (!ring)
		return;
	ring->collector_ns = tk_now_ns();
	if (!freed_id)
		ring->paused_id = shared.newest_id = tk_hook_last_id();
	else if (freed_id > ring->newest_freed_id)
		ring->newest_freed_id = freed_id;
	tk_ring_leave();
}

static void on_free(__attribute__((unused)) interface tool, uint64_t id)
{
	tk_ring_tell((struct tk_heap_change){ TK_HEAP_FREE, id });
	note_collector(id);
}

static void on_collection(__attribute__((unused)) interface tool)
{
	note_collector(0);
}

/* Turning the event off delivers the frees that are pending. */
static void on_death(__attribute__((unused)) interface tool, __attribute__((unused)) void *jni)
{
	if (shared.is_sampling)
		listen_for(OBJECT_FREE, false);
	tk_ring_tell((struct tk_heap_change){ TK_HEAP_COLLECTED, shared.newest_id });
	tk_ring_drain();
	if (*shared.own_path)
		syscall(SYS_unlinkat, -1, shared.own_path, 0);
}

static bool start_sampling(interface vm, uint64_t interval)
{
	void *callbacks[SAMPLED_OBJECT - FIRST_EVENT + 1] = {
		[VM_DEATH - FIRST_EVENT] = (void *)on_death,
		[COLLECTION_FINISH - FIRST_EVENT] = (void *)on_collection,
		[OBJECT_FREE - FIRST_EVENT] = (void *)on_free,
		[SAMPLED_OBJECT - FIRST_EVENT] = (void *)on_object,
	};

	if ((!shared.tool && CALL(vm, JNI_GET_ENV, &shared.tool, JVMTI_VERSION_11) != 0) ||
	    CALL(shared.tool, SET_EVENT_CALLBACKS, callbacks, (int)sizeof(callbacks)) != 0)
		return false;
	listen_for(VM_DEATH, true);
	if (CALL(shared.tool, ADD_CAPABILITIES, (uint64_t[2]){ CAN_TAG_AND_FOLLOW | CAN_SAMPLE }) !=
	        0 ||
	    CALL(shared.tool, SET_SAMPLING_INTERVAL, (int)TK_MIN(interval, INT32_MAX)) != 0)
		return false;
	shared.is_sampling = true;
	listen_for(OBJECT_FREE, true);
	listen_for(COLLECTION_FINISH, true);
	listen_for(SAMPLED_OBJECT, true);
	return true;
}

/* A copy lies beside the socket, and has its name with ".so" added. */
static void note_own_path(const char *address)
{
	size_t len = strlen(address);

	if (*address == '/')
		memcpy((char *)memcpy(shared.own_path, address, len) + len, ".so", sizeof(".so"));
}

/* It never fails, since the JVM would then not start, or would unload it. */
static int start(interface vm, const char *options)
{
	struct tk_hook_config config;

	if (!options || !tk_hook_config_parse(&config, options))
		return 0;
	note_own_path(config.address);
	tk_hook_start_ids_at(FIRST_ID);
	uint64_t notes = config.patches ? tk_allocators_prepare(config.interval) : 0;
	if (!tk_ring_open(&config, notes | TK_RING_IS_OF_JVM))
		return 0;
	shared.newest_id = 0;
	shared.patches = notes;
	if (!start_sampling(vm, config.interval))
		tk_ring_note(TK_RING_JVM_REFUSED);
	else if (notes)
		tk_allocators_patch();
	return 0;
}

#define ENTRY(name) \
	__attribute__((visibility("default"))) int name(interface vm, const char *options, \
	                                                void *unused); \
	int name(interface vm, const char *options, __attribute__((unused)) void *unused) \
	{ \
		return start(vm, options); \
	}
ENTRY(Agent_OnLoad)
ENTRY(Agent_OnAttach)
