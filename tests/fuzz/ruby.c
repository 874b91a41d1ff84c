/* Ruby's readers. */
#include "image.h"

#include "runtime/ruby/arch/arch.h"
#include "runtime/ruby/name_cache.h"

static void name_frames(struct tk_ruby_name_cache *name_cache, const struct tk_vm_thread *thread)
{
	tk_ruby_name_cache_begin(name_cache, thread, 0);
	tk_ruby_name_cache_thread_name(name_cache, thread);
	for (uint64_t i = 0; i < 4; i++) {
		struct tk_vm_frame frame;

		tk_remote_read(&name_cache->heap.remote, START + i * sizeof(frame), &frame, sizeof(frame));
		struct tk_ruby_code *code = tk_ruby_name_cache_find(name_cache, &frame, false);
		if (code)
			tk_ruby_line_at(code, frame.pc);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static const char *const versions[] = { "3.1.0", "3.2.0", "3.3.0", "3.4.0", "4.0.0" };
	const struct tk_ruby_layout *layout = tk_ruby_layout_for(versions[len % TK_COUNT(versions)]);
	struct tk_module module = { .id = 1 };
	struct tk_remote remote = { read_image };
	struct tk_ruby_recipe recipe = { START, .frame_size = layout->frame_size };
	struct tk_vm vm = {
		.module = &module,
		.layout = layout,
		.recipe = *(struct tk_recipe *)&recipe,
	};
	tk_auto(tk_map_clear) struct tk_map cache = { 0 };
	tk_auto_free void *space = calloc(1, tk_ruby_copy_space());
	tk_auto(tk_vec_clear) tk_mem_addrs threads = { 0 };
	tk_auto(tk_ruby_name_cache_clear) struct tk_ruby_name_cache name_cache = {
		.heap = { vm, layout, remote, &cache },
	};
	struct tk_vm_status status;
	struct tk_getter getter;

	if (!len || !space ||
	    !tk_map_put(&cache, tk_cache_key(&module, TK_CACHE_SYMBOLS_SLOT), START + 128))
		return 0;
	image = (struct image){ tk_reader_of(data, len) };
	tk_ruby_x86_64.read_getter(&remote, START, &getter);
	tk_ruby_aarch64.read_getter(&remote, START, &getter);
	struct tk_vm_thread *thread =
		(struct tk_vm_thread *)tk_ruby_copy_frames(
			space, &vm.recipe, &remote, (struct tk_copy_request){ .context_mem_addr = START })
			.bytes;
	image.reads = 0;
	name_frames(&name_cache, thread);
	tk_ruby_inspect_thread(&vm, &remote, START, &status);
	tk_ruby_list_threads(&vm, &remote, &threads);
	image.reads = 0;
	tk_ruby_explain_wait(NULL, &vm, &remote, (struct tk_waiter){ 1, START, true },
	                     &(struct tk_wait){ 0 }, &(struct tk_holder){ 0 });
	return 0;
}
