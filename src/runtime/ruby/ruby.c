#include "runtime/ruby/ruby.h"

const struct tk_runtime tk_runtime_ruby = {
	.name = "Ruby",
	.has_recipes = true,
	.wait_rules = tk_ruby_wait_rules,
	.recognise = tk_ruby_recognise,
	.is_suggested_by = tk_ruby_is_suggested_by,
	.is_plumbing = tk_ruby_is_plumbing,
	.place = tk_ruby_place,
	.probe = tk_ruby_probe,
	.copy_frames = tk_ruby_copy_frames,
	.copy_space = tk_ruby_copy_space,
	.list_threads = tk_ruby_list_threads,
	.inspect_thread = tk_ruby_inspect_thread,
	.parked_regs = tk_ruby_parked_regs,
	.explain_wait = tk_ruby_explain_wait,
	.open = tk_ruby_open,
	.close = tk_ruby_close,
	.unwind = tk_ruby_unwind,
};
