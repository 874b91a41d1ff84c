/* docs/architecture/ruby.md says how to add one. */
#include "runtime/ruby/layout.h"

#include "base/text.h"
#include "base/util.h"

static const struct tk_ruby_layout layouts[] = {
	{
		.version = "3.1",
		.nil = 0x8,
		.undef = 0x34,
		.old_flags = 0x60,
		.last_operator_id = 169,
		.frame_size = 64,
		.embedded_string = 16,
		.context_stack_start = 144,
		.thread_context = 40,
		.thread_handle = 80,
		.thread_ready_node = 104,
		.gvl_owner_to_queue = 48,
		.thread_unblocker = 248,
		.thread_value = 184,
		.thread_status = 92,
		.thread_name = 352,
		.body_lines = 120,
		.body_local_iseq = 176,
		.class_style = TK_CLASS_HAS_TABLE,
		.singleton_flag = 0x1000,
	},
	{
		.version = "3.2",
		.nil = 0x4,
		.undef = 0x24,
		.old_flags = 0x60,
		.last_operator_id = 169,
		.frame_size = 64,
		.embedded_string = 24,
		.context_stack_start = 152,
		.thread_context = 48,
		.native_thread_handle = 8,
		.thread_ready_node = 56,
		.gvl_owner_to_queue = 48,
		.thread_unblocker = 200,
		.thread_value = 136,
		.thread_status = 112,
		.thread_name = 304,
		.body_lines = 112,
		.body_local_iseq = 168,
		.class_style = TK_CLASS_HAS_SHAPE,
		.singleton_flag = 0x1000,
	},
	{
		.version = "3.3",
		.nil = 0x4,
		.undef = 0x24,
		.old_flags = 0x20,
		.last_operator_id = 169,
		.frame_size = 56,
		.embedded_string = 24,
		.context_stack_start = 152,
		.thread_context = 48,
		.native_thread_handle = 16,
		.thread_ready_node = 72,
		.gvl_owner_to_queue = 16,
		.thread_value = 264,
		.thread_status = 240,
		.thread_name = 432,
		.thread_coroutine = 192,
		.body_lines = 112,
		.body_local_iseq = 168,
		.class_style = TK_CLASS_HAS_MEMBERS,
		.class_path = 152,
		.class_attached = 128,
		.singleton_flag = 0x1000,
	},
	{
		.version = "3.4",
		.nil = 0x4,
		.undef = 0x24,
		.old_flags = 0x20,
		.last_operator_id = 170,
		.frame_size = 56,
		.embedded_string = 24,
		.context_stack_start = 144,
		.thread_context = 48,
		.native_thread_handle = 16,
		.thread_ready_node = 72,
		.gvl_owner_to_queue = 16,
		.thread_value = 264,
		.thread_status = 240,
		.thread_name = 448,
		.thread_coroutine = 192,
		.body_lines = 112,
		.body_local_iseq = 168,
		.class_style = TK_CLASS_HAS_MEMBERS,
		.class_path = 152,
		.class_attached = 128,
		.singleton_flag = 0x2000,
	},
	{
		.version = "4.0",
		.nil = 0x4,
		.undef = 0x24,
		.old_flags = 0x20,
		.last_operator_id = 171,
		.frame_size = 56,
		.embedded_string = 24,
		.context_stack_start = 176,
		.thread_context = 48,
		.native_thread_handle = 16,
		.thread_ready_node = 72,
		.gvl_owner_to_queue = 16,
		.thread_value = 272,
		.thread_status = 248,
		.thread_name = 448,
		.thread_coroutine = 200,
		.body_lines = 112,
		.body_local_iseq = 176,
		.class_style = TK_CLASS_HAS_MEMBERS,
		.class_path = 152,
		.class_attached = 136,
		.singleton_flag = 0x2000,
	},
};

const struct tk_ruby_layout *tk_ruby_layout_for(const char *version)
{
	for (size_t i = 0; i < TK_COUNT(layouts); i++) {
		if (tk_starts_with(version, layouts[i].version) &&
		    version[strlen(layouts[i].version)] == '.')
			return &layouts[i];
	}
	return NULL;
}

const char *tk_ruby_oldest_version(void)
{
	return layouts[0].version;
}

const char *tk_ruby_newest_version(void)
{
	return layouts[TK_COUNT(layouts) - 1].version;
}
