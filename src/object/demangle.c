#include "object/demangle.h"

#include "base/text.h"
#include "base/util.h"

/* A few hundred mangled bytes can stand for gigabytes. */
#define MAX_NAME (16 * TK_KIB)

#if TK_HAVE_LIBIBERTY
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

struct sink {
	struct tk_buffer *out;
	size_t limit;
	jmp_buf too_long;
};

static void collect(const char *text, size_t len, void *context)
{
	struct sink *sink = context;

	if (sink->out->len + len > sink->limit)
		longjmp(sink->too_long, 1);
	tk_buffer_add(sink->out, text, len);
}

static bool run(int (*demangler)(const char *, int, demangle_callbackref, void *), const char *name,
                int options, struct tk_buffer *out)
{
	struct sink sink = { .out = out, .limit = out->len + MAX_NAME };

	if (!setjmp(sink.too_long) && demangler(name, options, collect, &sink))
		return true;
	sink.out->len = sink.limit - MAX_NAME;
	return false;
}

/* They are what the demangler adds to the name when it is asked for them. */
static void add_parameters(const char *name, const char *plain, struct tk_buffer *parameters)
{
	tk_auto(tk_buffer_clear) struct tk_buffer whole = { 0 };

	if (run(cplus_demangle_v3_callback, name, DMGL_PARAMS | DMGL_RET_DROP, &whole) &&
	    tk_starts_with(tk_buffer_string(&whole), plain))
		tk_buffer_add_string(parameters, tk_buffer_string(&whole) + strlen(plain));
}

static bool demangle(const char *name, struct tk_buffer *out, struct tk_buffer *parameters)
{
	size_t start = out->len;

	if (!tk_starts_with(name, "_Z") && !tk_starts_with(name, "_R"))
		return false;
	/* Rust goes first: its older names are valid C++ names too. */
	if (run(rust_demangle_callback, name, DMGL_NO_OPTS, out))
		return true;
	if (!run(cplus_demangle_v3_callback, name, DMGL_NO_OPTS, out))
		return false;
	const char *text = tk_buffer_string(out);
	if (parameters && !out->failed)
		add_parameters(name, text + start, parameters);
	return true;
}
#else
static bool demangle(const char *name, struct tk_buffer *out, struct tk_buffer *parameters)
{
	(void)name, (void)out, (void)parameters;
	return false;
}
#endif

static void cut_copy_suffix(char *name)
{
	static const char *const suffixes[] = {
		"cold",       "part", "isra",   "constprop",   "lto_priv",
		"localalias", "llvm", "__uniq", "specialized",
	};

	for (char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
		size_t len = strcspn(dot + 1, ".");

		for (size_t i = 0; i < TK_COUNT(suffixes); i++) {
			if (strlen(suffixes[i]) == len && memcmp(dot + 1, suffixes[i], len) == 0) {
				*dot = '\0';
				return;
			}
		}
	}
}

void tk_demangle_apart(const char *symbol, struct tk_buffer *out, struct tk_buffer *parameters)
{
	size_t len = symbol[0] == '@' ? strlen(symbol) : strcspn(symbol, "@");
	tk_auto_free char *name = strndup(symbol, TK_MIN(len, MAX_NAME));

	if (!name) {
		out->failed = true;
		return;
	}
	cut_copy_suffix(name);
	if (!demangle(name, out, parameters))
		tk_buffer_add_string(out, name);
	if (strcmp(symbol + len, "@plt") == 0)
		tk_buffer_add_string(out, "@plt");
}
