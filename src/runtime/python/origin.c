/* Telling by names and paths what belongs to Python, and whose code it is. */
#include "base/text.h"
#include "runtime/patterns.h"
#include "runtime/python/python.h"

enum tk_origin tk_python_recognise(const struct tk_module *module, struct tk_exports *exports)
{
	const char *file = tk_basename(module->path);
	char entry[256];

	if (tk_exports_find(exports, "PyEval_EvalCode") && tk_exports_find(exports, "Py_Initialize"))
		return TK_ORIGIN_VM;
	snprintf(entry, sizeof(entry), "PyInit_%.*s", (int)strcspn(file, "."), file);
	return tk_exports_find(exports, entry) ? TK_ORIGIN_EXTENSION : TK_ORIGIN_NONE;
}

bool tk_python_is_suggested_by(const char *word, struct tk_reader file_start)
{
	static const char *const names[] = {
		"python",   "python[0-9]*", "*.py",   "uv",     "uvx", "poetry", "pipenv",
		"gunicorn", "uvicorn",      "celery", "pytest", "pip", NULL,
	};

	return tk_script_mentions(file_start, "python") || tk_script_mentions(file_start, "pyenv") ||
	       tk_command_has(word, names);
}

bool tk_python_is_plumbing(const char *function)
{
	/* clang-format off */
	static const char *const patterns[] = {
		/* the loop, and its frames */
		"_PyEval_*Frame*", "_PyEval_Vector*", "*PyEval_EvalCode*", "_TAIL_CALL_*", "_PyEvalFrame*",
		"_PyFrame_*", "frame_dealloc*", "initialize_locals*", "clear_*_frame*", "_Py_HandlePending*",
		"eval_frame_handle_pending*", "_PyThreadState_P*Frame*", "*StackRef*",
		"py_trampoline_evaluator*",
		/* what its headers inline everywhere */
		"Py_*REF", "_Py_*REF*", "Py_*TYPE", "_Py_IsImmortal", "_Py_atomic_*", "_PyLong_*Compact*",
		/* calls */
		"*[Vv]ectorcall*", "*[Vv]ectorCall*", "*PyObject_Call*", "_PyObject_*Call*", "call_function*",
		"do_call_core*", "function_code_fastcall*", "cfunction_*", "slot_*", "wrap_*", "type_call*",
		"wrapper*_call*", "object_vacall*", "callmethod*", "call_unbound*", "call_attribute*",
		"partial_call*",
		/* generators and coroutines */
		"gen_send*", "gen_iternext*", "*gen_throw*", "PyGen_am_send*", "PyIter_Send*", "_PyGen_Send*",
		/* the ways in to a script and a thread */
		"Py_BytesMain", "Py_RunMain*", "pymain_main*", "pymain_run_*", "*PyRun_*", "pyrun_*",
		"run_mod*", "run_eval_code_obj*", "builtin_exec*", "thread_run*", "t_bootstrap*",
		"pythread_wrapper*", "context_run*",
		NULL,
	};
	/* clang-format on */

	return tk_matches_any(function, patterns);
}

/* From 3.13 a frame with the file "__init__" runs beneath each __init__, to check its result. Of an
 * import, _find_and_load() stays. */
bool tk_python_is_plumbing_code(const char *name, const char *file)
{
	static const char *const importing[] = {
		"_find_and_load_unlocked",
		"_load_unlocked",
		"_call_with_frames_removed",
		"_handle_fromlist",
		"_gcd_import",
		"*exec_module",
		NULL,
	};

	return strcmp(file, "__init__") == 0 ||
	       (tk_starts_with(file, "<frozen importlib.") && tk_matches_any(name, importing));
}

static bool find_package(const char *path, struct tk_buffer *package)
{
	const char *name = NULL;

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		if (tk_starts_with(slash, "/site-packages/") || tk_starts_with(slash, "/dist-packages/"))
			name = slash + strlen("/site-packages/");
	}
	if (name)
		tk_buffer_add(package, name, strcspn(name, "/."));
	return name;
}

enum tk_origin tk_python_place(const char *path, struct tk_buffer *package)
{
	static const char *const libraries[] = { "*/lib*/python3.[0-9]*/*", "*/python3*.zip/*",
		                                     "<frozen *>", NULL };

	if (find_package(path, package))
		return TK_ORIGIN_GEM;
	return tk_matches_any(path, libraries) ? TK_ORIGIN_STANDARD_LIBRARY : TK_ORIGIN_APP;
}
