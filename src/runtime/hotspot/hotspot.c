/* Recognising a JVM, and waiting until it can be read. */
#include "runtime/hotspot/hotspot.h"

#include "base/text.h"
#include "runtime/hotspot/waits.h"

#define MOST_COUNTER_BYTES (256 * TK_KIB)

static enum tk_origin recognise(__attribute__((unused)) const struct tk_module *module,
                                struct tk_exports *exports)
{
	/* A launcher or an agent can export the first, to pass it on. */
	return tk_exports_find(exports, "JNI_CreateJavaVM") &&
	               (tk_exports_find(exports, "JVM_StartThread") ||
	                tk_exports_find(exports, "gHotSpotVMStructs"))
	           ? TK_ORIGIN_VM
	           : TK_ORIGIN_NONE;
}

static enum tk_origin place(const char *path, __attribute__((unused)) struct tk_buffer *package)
{
	static const char *const folders[] = { "java/", "javax/", "jdk/", "sun/", "com/sun/" };

	for (size_t i = 0; i < TK_COUNT(folders); i++) {
		if (tk_starts_with(path, folders[i]))
			return TK_ORIGIN_STANDARD_LIBRARY;
	}
	return TK_ORIGIN_APP;
}

/* The counters are laid out as in an hsperfdata file, which jstat reads. */
static uint64_t find_counter(const struct tk_hotspot_vm *vm, const char *name)
{
	enum {
		USED = 8,
		FIRST_ENTRY = 24,
		ENTRY_NAME = 4,
		ENTRY_DATA = 16
	};
	uint64_t start = tk_jvm_static(vm, TK_JVM_COUNTERS);
	size_t size = TK_MIN((uint32_t)tk_remote_word(&vm->remote, start + USED), MOST_COUNTER_BYTES);
	tk_auto_free uint8_t *bytes = malloc(size + 1);
	struct tk_reader r = tk_jvm_copy(vm, start, bytes, bytes ? size : 0);

	for (uint64_t at = tk_peek_u32(&r, FIRST_ENTRY), len; at && (len = tk_peek_u32(&r, at));
	     at += len) {
		if (strcmp(tk_peek_string(&r, at + tk_peek_u32(&r, at + ENTRY_NAME)), name) == 0)
			return start + at + tk_peek_u32(&r, at + ENTRY_DATA);
	}
	return 0;
}

/* By the time that it loads its first classes, it has a code cache and counters. */
static bool has_started(const struct tk_hotspot_vm *vm)
{
	return tk_jvm_static(vm, TK_JVM_INTERPRETER) && tk_jvm_static(vm, TK_JVM_CALL_STUB_RETURN) &&
	       (!tk_jvm_has(vm, TK_JVM_STRING_CLASS) || tk_jvm_static(vm, TK_JVM_STRING_CLASS));
}

static struct tk_hotspot_tables *tables_of(struct tk_module *module, struct tk_error *err)
{
	tk_auto_free struct tk_hotspot_tables *tables = NULL;

	if (module->runtime_data)
		return module->runtime_data;
	if (module->elf->machine != tk_arch_host()->machine ||
	    module->elf->word_size != sizeof(uint64_t))
		tk_error_set(err, 0, "it is not built for this CPU");
	else if (!(tables = calloc(1, sizeof(*tables))))
		tk_fail_memory(err);
	else if (!tk_hotspot_find_tables(tables, module->elf))
		tk_error_set(err, 0, "it is not HotSpot, or lacks the tables that HotSpot exports");
	else
		module->runtime_data = tk_move(tables);
	return module->runtime_data;
}

static void probe(struct tk_vm *found_vm, const struct tk_remote *remote,
                  __attribute__((unused)) struct tk_map *cache, struct tk_error *err)
{
	struct tk_hotspot_tables *tables = tables_of(found_vm->module, err);
	struct tk_hotspot_vm vm = { *found_vm, *remote, tables };

	if (!tables) {
		found_vm->presence = TK_RUNTIME_REFUSED;
		return;
	}
	/* A reading can catch them half filled, so only one that begins after the start counts. */
	for (int tries = 0; tries < 2 && !tables->is_final; tries++) {
		bool was_started = has_started(&vm);

		if (tk_jvm_has(&vm, TK_JVM_INTERPRETER) && !was_started)
			return;
		const char *missing = tk_hotspot_read_tables(tables, remote, found_vm->bias);
		if (missing)
			tk_error_set(err, 0, "its tables lack %s", missing);
		tables->is_final = was_started && !missing;
	}
	if (!tables->is_final || !has_started(&vm))
		return;
	found_vm->presence = TK_RUNTIME_READY;
	found_vm->had_run = true;
	found_vm->layout = tables;
	/* With -XX:-UsePerfData, any collection may have unloaded one. */
	found_vm->epoch_mem_addr =
		find_counter(&vm, "java.cls.unloadedClasses")
			?: tk_jvm_static(&vm, TK_JVM_JAVA_HEAP) + tk_jvm_offset(&vm, TK_JVM_COLLECTIONS);
}

const struct tk_runtime tk_runtime_hotspot = {
	.name = "Java",
	.wait_rules = tk_hotspot_wait_rules,
	.recognise = recognise,
	.place = place,
	.probe = probe,
	.explain_wait = tk_hotspot_explain_wait,
	.end_waits = tk_hotspot_end_waits,
	.open = tk_hotspot_open,
	.close = tk_hotspot_close,
	.unwind = tk_hotspot_unwind,
};
