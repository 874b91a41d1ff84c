/* Python's readers. */
#include "image.h"

#include "runtime/python/name_cache.h"
#include "runtime/python/tasks.h"

/* Later versions differ from 3.12 in their offsets, which the input stands in for, and their ways.
 */
static struct tk_python_layout layout_for(size_t choice)
{
	int minor = 9 + (int)(choice % 6);
	struct tk_python_layout layout = *tk_python_known_layout(TK_MIN(minor, 12));

	layout.minor = minor;
	layout.thread_tasks = minor > 13 ? 64 : 0;
	return layout;
}

static void name_frames(struct tk_python_name_cache *cache, struct tk_span copy)
{
	struct tk_vm_thread thread;
	const struct tk_python_frame *frames = tk_vm_take_copy(&copy, sizeof(*frames), &thread);

	for (size_t i = 0; i < TK_MIN(thread.frame_count, 4); i++)
		tk_python_name_frame(cache, &frames[i]);
	thread.name = START;
	tk_python_name_thread(cache, &thread, UINT64_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct tk_python_layout layout = layout_for(len);
	struct tk_remote remote = { read_image };
	struct tk_python_recipe recipe = { START, .offsets = layout.tick };
	struct tk_vm vm = { .layout = &layout, .recipe = *(struct tk_recipe *)&recipe };
	tk_auto_free void *space = calloc(1, tk_python_copy_space());
	tk_auto(tk_python_name_cache_clear) struct tk_python_name_cache cache = { { &layout, remote } };
	tk_auto(tk_python_tasks_clear) struct tk_python_tasks tasks = { .set_mem_addr = START };
	tk_auto(tk_vec_clear) tk_python_lines lines = { 0 };

	if (!len || !space)
		return 0;
	tk_python_decode_lines(&lines, layout.minor, tk_reader_of(data, len), 1);
	tk_python_line_at(&lines, (int32_t)len, 1);
	image = (struct image){ tk_reader_of(data, len) };
	name_frames(&cache, tk_python_copy_frames(space, &vm.recipe, &remote,
	                                          (struct tk_copy_request){ .thread_pointer = START }));
	image.reads = 0;
	name_frames(&cache,
	            tk_python_copy_suspended(space, &vm.recipe, &remote, &(uint64_t){ START }, 1));
	image.reads = 0;
	tk_python_list_tasks(&tasks, &vm, &remote);
	if (tasks.list.len)
		tk_python_copy_task(&tasks, 0, space, &vm, &remote);
	return 0;
}
