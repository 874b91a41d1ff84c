#include "runtime/python/python.h"

const struct tk_runtime tk_runtime_python = {
	.name = "Python",
	.has_recipes = true,
	.wait_rules = tk_python_wait_rules,
	.recognise = tk_python_recognise,
	.is_suggested_by = tk_python_is_suggested_by,
	.is_plumbing = tk_python_is_plumbing,
	.place = tk_python_place,
	.probe = tk_python_probe,
	.copy_frames = tk_python_copy_frames,
	.copy_space = tk_python_copy_space,
	.list_threads = tk_python_list_threads,
	.inspect_thread = tk_python_inspect_thread,
	.explain_wait = tk_python_explain_wait,
	.open = tk_python_open,
	.close = tk_python_close,
	.unwind = tk_python_unwind,
};
