/* Telling by names and paths what belongs to Ruby, and whose code it is. */
#include <ctype.h>

#include "base/text.h"
#include "runtime/patterns.h"
#include "runtime/ruby/ruby.h"

enum tk_origin tk_ruby_recognise(const struct tk_module *module, struct tk_exports *exports)
{
	const char *file = tk_basename(module->path);
	char entry[256];

	if (tk_exports_find(exports, "ruby_version") && tk_exports_find(exports, "ruby_init"))
		return TK_ORIGIN_VM;
	snprintf(entry, sizeof(entry), "Init_%.*s", (int)strcspn(file, "."), file);
	return tk_exports_find(exports, entry) ? TK_ORIGIN_EXTENSION : TK_ORIGIN_NONE;
}

bool tk_ruby_is_suggested_by(const char *word, struct tk_reader file_start)
{
	static const char *const names[] = {
		"ruby", "ruby[0-9]*", "*.rb", "*.ru",  "bundle", "rails", "rake",
		"puma", "sidekiq",    "irb",  "rspec", "rackup", NULL,
	};

	return tk_script_mentions(file_start, "ruby") || tk_script_mentions(file_start, "rbenv") ||
	       tk_command_has(word, names);
}

bool tk_ruby_is_plumbing(const char *function)
{
	/* clang-format off */
	static const char *const patterns[] = {
		/* the interpreter, and calls of methods */
		"vm_*", "rb_vm_*", "jit_exec*", "mjit_exec*", "*call_cfunc_*", "rb_call*", "rb_funcall*",
		"rb_check_funcall*", "check_funcall*", "send_internal*", "rb_f_send", "rb_f_public_send",
		"rb_obj_call_init*", "rb_class_new_instance*", "call_method_data", "rb_method_call*",
		"setup_parameters_complex", "CALLER_SETUP_ARG", "builtin_invoker*", "builtin_inline_*",
		/* blocks */
		"invoke_*", "rb_yield*", "yield_under", "rb_iterate*", "iterate_method", "rb_block_call*",
		"rb_lambda_call", "rb_proc_call*", "loop_i", "catch_i",
		/* guards around a call */
		"rb_ensure", "rb_ec_ensure", "rb_protect", "rb_rescue*", "rb_vrescue2", "rb_catch*",
		"*exec_recursive*",
		/* the ways in to a script, a thread and a fiber */
		"ruby_run_node", "ruby_exec_node", "rb_ec_exec_node", "rb_iseq_eval*", "eval_string_*",
		"load_iseq_eval", "*thread_start_func_*", "thread_do_start*", "nt_start_func", "co_start",
		"fiber_entry", "rb_fiber_start",
		NULL,
	};
	/* clang-format on */

	return tk_matches_any(function, patterns);
}

/* NAME-1.2.3, perhaps with a platform after it; or NAME-COMMIT, from git. */
static size_t gem_name_len(const char *folder, bool is_checkout)
{
	size_t len = strcspn(folder, "/");
	const char *dash = memrchr(folder, '-', len);

	if (is_checkout)
		return dash ? (size_t)(dash - folder) : 0;
	for (size_t i = 1; i + 1 < len; i++) {
		if (folder[i] == '-' && folder[i + 1 + strspn(folder + i + 1, "0123456789")] == '.' &&
		    isdigit((unsigned char)folder[i + 1]))
			return i;
	}
	return 0;
}

static bool find_gem(const char *path, struct tk_buffer *package)
{
	const char *name = NULL;
	size_t name_len = 0;

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		char before[4096];

		snprintf(before, sizeof(before), "%.*s", (int)(slash - path), path);
		/* Built extensions are in extensions/PLATFORM/ABI/NAME-VERSION. */
		if (!tk_ends_with(before, "/gems") && !strstr(before, "/extensions/") &&
		    !(strstr(before, "/specifications") && tk_ends_with(path, ".gemspec")))
			continue;
		size_t len = gem_name_len(slash + 1, tk_ends_with(before, "/bundler/gems"));
		if (len) {
			name = slash + 1;
			name_len = len;
		}
	}
	tk_buffer_add(package, name, name_len);
	return name;
}

/* Debian puts some gems' files straight into one folder. */
static bool find_vendored(const char *path, struct tk_buffer *package)
{
	const char *name = strstr(path, "/vendor_ruby/");

	if (!name)
		return false;
	name += strlen("/vendor_ruby/");
	if (isdigit((unsigned char)*name) && strchr(name, '/'))
		name = strchr(name, '/') + 1;
	size_t len = strcspn(name, "/.");
	if (len == strlen("rubygems") && tk_starts_with(name, "rubygems"))
		return false;
	tk_buffer_add(package, name, len);
	return true;
}

enum tk_origin tk_ruby_place(const char *path, struct tk_buffer *package)
{
	static const char *const libraries[] = {
		"*/lib*/ruby/[0-9].[0-9].[0-9]*/*",
		"*/site_ruby/*",
		"*/vendor_ruby/*",
		"/usr/share/ruby/*",
		"/usr/share/rubygems/*",
		NULL,
	};

	if (tk_starts_with(path, "<internal:") && !strchr(path, '/'))
		return TK_ORIGIN_VM;
	if (find_gem(path, package) || find_vendored(path, package))
		return TK_ORIGIN_GEM;
	return tk_matches_any(path, libraries) ? TK_ORIGIN_STANDARD_LIBRARY : TK_ORIGIN_APP;
}
