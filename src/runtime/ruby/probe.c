/* Finding a Ruby's VM and making its recipe. Nothing here needs a symbol that stripping removes,
 * and each thing is checked against the live process before it is believed. */
#include "object/exports.h"
#include "runtime/pthreads.h"
#include "runtime/ruby/arch/arch.h"
#include "runtime/ruby/ruby.h"
#include "runtime/variables.h"

#define WORD sizeof(uint64_t)
#define MOST_DTV_WORDS 256
#define MOST_TLS_BYTES (64 * TK_KIB)
#define MOST_SHIFT 64

struct probe {
	struct tk_vm *found_vm;
	const struct tk_remote *remote;
	const struct tk_ruby_layout *layout;
	struct tk_ruby_recipe recipe;
	uint64_t thread_mem_addr;
	uint64_t context_mem_addr;
};

uint64_t tk_ruby_find_variable(const struct tk_vm *found_vm, const struct tk_remote *remote,
                               struct tk_map *cache, unsigned key,
                               bool (*fits)(const void *context, uint64_t value),
                               const void *context)
{
	uint64_t elf_addr = tk_map_get(cache, tk_cache_key(found_vm->module, key))
	                        ?: tk_find_variable(found_vm, remote, fits, context);

	if (!elf_addr)
		return 0;
	tk_map_put(cache, tk_cache_key(found_vm->module, key), elf_addr);
	return tk_remote_word(remote, found_vm->bias + elf_addr);
}

static bool study_binary(const struct tk_module *module, struct tk_map *cache, struct tk_error *err)
{
	tk_auto(tk_exports_clear) struct tk_exports exports = { module->elf };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };

	tk_elf_read_loaded(module->elf, tk_exports_find(&exports, "ruby_version"), 16, &text, NULL);
	const char *version = tk_buffer_string(&text);
	const struct tk_ruby_layout *layout = tk_ruby_layout_for(version);
	if (module->elf->machine != tk_arch_host()->machine || module->elf->word_size != WORD)
		return tk_fail(err, 0, "it is not built for this CPU");
	if (!layout)
		return tk_fail(err, 0, "takibi knows Ruby %s to %s, and this is %s",
		               tk_ruby_oldest_version(), tk_ruby_newest_version(), version);
	tk_map_put(cache, tk_cache_key(module, TK_CACHE_GC_COUNT),
	           tk_exports_find(&exports, "rb_gc_count") ?: UINT64_MAX);
	tk_map_put(cache, tk_cache_key(module, TK_CACHE_DURING_GC),
	           tk_exports_find(&exports, "rb_during_gc") ?: UINT64_MAX);
	return tk_map_put(cache, tk_cache_key(module, TK_CACHE_LAYOUT), (uintptr_t)layout) ||
	       tk_fail_memory(err);
}

/* The collector's state lies deep in structs that change, so its getters are asked the way. */
static enum tk_getter_result find_collector(struct probe *probe, const struct tk_map *cache)
{
	const struct tk_vm *found_vm = probe->found_vm;
	uint64_t count_elf_addr = tk_map_get(cache, tk_cache_key(found_vm->module, TK_CACHE_GC_COUNT));
	uint64_t flag_elf_addr = tk_map_get(cache, tk_cache_key(found_vm->module, TK_CACHE_DURING_GC));
	struct tk_getter count;
	struct tk_getter flag;

	if (count_elf_addr == UINT64_MAX || flag_elf_addr == UINT64_MAX)
		return TK_GETTER_OBSCURE;
	enum tk_getter_result result =
		TK_OF_HOST(tk_ruby)->read_getter(probe->remote, found_vm->bias + count_elf_addr, &count);
	TK_OF_HOST(tk_ruby)->read_getter(probe->remote, found_vm->bias + flag_elf_addr, &flag);
	probe->recipe.gc_count_mem_addr = count.mem_addr;
	probe->recipe.gc_flags_mem_addr = flag.mem_addr;
	probe->recipe.during_gc_mask = UINT32_C(1) << flag.shift;
	return result;
}

static bool is_vm(const void *remote, uint64_t mem_addr)
{
	uint64_t vm[TK_RUBY_VM_MAIN_THREAD + 1];
	uint64_t thread[TK_RUBY_THREAD_VM + 1];

	return tk_remote_read(remote, mem_addr, vm, sizeof(vm)) &&
	       tk_remote_read(remote, vm[TK_RUBY_VM_MAIN_THREAD], thread, sizeof(thread)) &&
	       thread[TK_RUBY_THREAD_VM] == mem_addr &&
	       thread[TK_RUBY_THREAD_RACTOR] == vm[TK_RUBY_VM_MAIN_RACTOR];
}

/* Every stack of frames stands on a dummy one. */
static bool check_frames(struct probe *probe)
{
	const struct tk_remote *remote = probe->remote;
	uint64_t frame_size = probe->layout->frame_size;
	uint64_t context[TK_RUBY_CONTEXT_WORDS];

	probe->context_mem_addr =
		tk_remote_word(remote, probe->thread_mem_addr + probe->layout->thread_context);
	tk_remote_read(remote, probe->context_mem_addr, context, sizeof(context));
	uint64_t end = context[TK_RUBY_CONTEXT_STACK] + context[TK_RUBY_CONTEXT_STACK_SIZE] * WORD;
	uint64_t used = end - context[TK_RUBY_CONTEXT_FRAME];
	uint64_t flags =
		tk_remote_word(remote, tk_ruby_member(remote, end - frame_size, TK_RUBY_FRAME_EP));

	probe->found_vm->had_run = used > frame_size;
	return context[TK_RUBY_CONTEXT_THREAD] == probe->thread_mem_addr && used % frame_size == 0 &&
	       (flags & TK_RUBY_MAGIC_MASK) == TK_RUBY_MAGIC_DUMMY;
}

/* A thread's value is undefined until it ends, and no member near it ever is. */
static bool find_thread_members(struct probe *probe)
{
	const struct tk_ruby_layout *layout = probe->layout;
	int name_offset = layout->thread_name + (int)probe->recipe.mutex_growth;

	for (int step = 0; step <= 2 * MOST_SHIFT / (int)WORD; step++) {
		int shift = (step + 1) / 2 * (step % 2 ? 1 : -1) * (int)WORD;
		uint64_t thread = probe->thread_mem_addr + (uint64_t)(int64_t)shift;
		uint64_t name = tk_remote_word(probe->remote, thread + name_offset);

		if (tk_remote_word(probe->remote, thread + layout->thread_value) != layout->undef)
			continue;
		probe->recipe.thread_status = (uint32_t)(layout->thread_status + shift);
		probe->recipe.thread_name = (uint32_t)(name_offset + shift);
		return name == layout->nil ||
		       (tk_remote_word(probe->remote, name) & TK_RUBY_TYPE_MASK) == TK_RUBY_STRING;
	}
	return false;
}

static size_t tls_size(const struct tk_elf *elf)
{
	for (size_t i = 0; i < elf->segments.len; i++) {
		if (elf->segments.at[i].type == PT_TLS)
			return TK_MIN(elf->segments.at[i].memory_size, MOST_TLS_BYTES);
	}
	return 0;
}

/* Returns the main thread's table of TLS blocks, or 0. */
static uint64_t study_libc(struct probe *probe)
{
	const struct tk_ruby_layout *layout = probe->layout;
	const struct tk_remote *remote = probe->remote;
	uint64_t native = tk_ruby_member(remote, probe->thread_mem_addr, TK_RUBY_THREAD_NATIVE);
	uint64_t handle = tk_remote_word(remote, layout->thread_handle
	                                             ? probe->thread_mem_addr + layout->thread_handle
	                                             : native + layout->native_thread_handle);
	struct tk_pthread_layout thread;

	if (!tk_pthread_find_layout(remote, handle, &thread))
		return 0;
	probe->recipe.dtv_slot = thread.dtv_slot;
	probe->recipe.mutex_growth = thread.mutex_size - TK_RUBY_MUTEX_SIZE;
	probe->recipe.first_thread_pointer = tk_pthread_first_pointer(remote, handle, &thread);
	return tk_remote_word(remote, handle + (uint64_t)(thread.to_thread_pointer + thread.dtv_slot));
}

/* Looks for the main thread's context in its TLS blocks. That holds for each libc and each way of
 * linking, where the code that reads the variable would differ. */
static bool find_context_slot(struct probe *probe, uint64_t dtv)
{
	const struct tk_remote *remote = probe->remote;
	size_t count = tls_size(probe->found_vm->module->elf) / WORD;
	tk_auto_free uint64_t *block = malloc(count * WORD + 1);

	for (size_t entry = 1; dtv && block && entry < MOST_DTV_WORDS; entry++) {
		tk_remote_read(remote, tk_ruby_member(remote, dtv, entry), block, count * WORD);
		for (size_t i = 0; i < count; i++) {
			if (block[i] != probe->context_mem_addr)
				continue;
			probe->recipe.dtv_offset = (uint32_t)(entry * WORD);
			probe->recipe.tls_offset = (uint32_t)(i * WORD);
			return true;
		}
	}
	return false;
}

/* Returns what does not fit the layout, or NULL. */
static const char *make_recipe(struct probe *probe)
{
	struct tk_ruby_recipe *recipe = &probe->recipe;

	if (!is_vm(probe->remote, recipe->vm_mem_addr))
		return "its VM";
	probe->thread_mem_addr =
		tk_ruby_member(probe->remote, recipe->vm_mem_addr, TK_RUBY_VM_MAIN_THREAD);
	recipe->frame_size = probe->layout->frame_size;
	recipe->context_stack_start = probe->layout->context_stack_start;
	if (!check_frames(probe))
		return "its control frames";
	uint64_t dtv = study_libc(probe);
	if (!find_thread_members(probe))
		return "its threads";
	return find_context_slot(probe, dtv) ? NULL : "its thread-local storage";
}

void tk_ruby_probe(struct tk_vm *found_vm, const struct tk_remote *remote, struct tk_map *cache,
                   struct tk_error *err)
{
	uint64_t layout_key = tk_cache_key(found_vm->module, TK_CACHE_LAYOUT);

	if (!tk_map_get(cache, layout_key))
		study_binary(found_vm->module, cache, err);
	struct probe probe = { found_vm, remote, tk_map_get_pointer(cache, layout_key) };
	if (!probe.layout) {
		found_vm->presence = TK_RUNTIME_REFUSED;
		return;
	}
	enum tk_getter_result collector = find_collector(&probe, cache);
	if (collector == TK_GETTER_TOO_EARLY)
		return;
	probe.recipe.vm_mem_addr =
		tk_ruby_find_variable(found_vm, remote, cache, TK_CACHE_VM_SLOT, is_vm, remote);
	const char *misfit = make_recipe(&probe);
	if (!misfit) {
		found_vm->presence = TK_RUNTIME_READY;
		found_vm->layout = probe.layout;
		memcpy(&found_vm->recipe, &probe.recipe, sizeof(probe.recipe));
	} else if (probe.recipe.vm_mem_addr || collector == TK_GETTER_FOUND) {
		tk_error_set(err, 0, "%s did not fit the layout of Ruby %s", misfit, probe.layout->version);
	}
}
