#include "format/perf_names.h"

#include <ctype.h>

#include "base/text.h"

/* Steps over one piece of a name, and keeps count of the brackets that are open. The signs of an
 * operator and of an arrow are no brackets. */
static size_t step(struct tk_slice name, size_t i, size_t *depth)
{
	struct tk_slice rest = { name.at + i, name.len - i };
	char c = *rest.at;

	if (c == 'o' && (!i || !(isalnum((unsigned char)rest.at[-1]) || rest.at[-1] == '_')) &&
	    tk_slice_drop_prefix(&rest, "operator")) {
		if (!tk_slice_drop_prefix(&rest, "()")) {
			while (rest.len && strchr("<>-=*", *rest.at))
				rest = (struct tk_slice){ rest.at + 1, rest.len - 1 };
		}
		return name.len - rest.len;
	}
	if (c == '-' && tk_slice_starts(rest, "->"))
		return i + 2;
	*depth += c == '<' || c == '(' || c == '{';
	*depth -= *depth && (c == '>' || c == ')' || c == '}');
	return i + 1;
}

struct tk_slice tk_perf_take_function(struct tk_slice *symbol)
{
	struct tk_slice all = *symbol;
	size_t depth = 0;

	for (size_t i = 0; i + 2 < all.len; i = step(all, i, &depth)) {
		if (i && !depth && all.at[i] == '-' && all.at[i + 1] == '>' && all.at[i - 1] != ' ') {
			*symbol = tk_slice_between(all.at + i + 2, tk_slice_end(all));
			return (struct tk_slice){ all.at, i };
		}
	}
	symbol->len = 0;
	return all;
}

/* As opposed to Go's "pkg.(*T).M", Ruby's "block (2 levels)", and a nameless namespace. */
static bool opens_parameters(struct tk_slice name, size_t i)
{
	return name.at[i] == '(' && i && name.at[i - 1] != '.' && name.at[i - 1] != ' ' &&
	       !tk_slice_starts((struct tk_slice){ name.at + i, name.len - i },
	                        "(anonymous namespace)");
}

/* Where the name goes on after these parameters, as that of a lambda does; or its end. */
static size_t after_parameters(struct tk_slice name, size_t i)
{
	size_t depth = 0;

	do
		i = step(name, i, &depth);
	while (depth && i < name.len);
	struct tk_slice rest = { name.at + i, name.len - i };
	tk_slice_drop_prefix(&rest, " const");
	return tk_slice_starts(rest, "::") ? name.len - rest.len : name.len;
}

void tk_perf_add_function(struct tk_buffer *out, struct tk_slice name)
{
	uint8_t *to = tk_buffer_extend(out, name.len);
	size_t depth = 0;

	if (!to)
		return;
	for (size_t i = 0; i < name.len;) {
		if (!depth && opens_parameters(name, i)) {
			i = after_parameters(name, i);
			continue;
		}
		for (size_t end = step(name, i, &depth); i < end; i++) {
			if (name.at[i] != '"' && name.at[i] != '\'')
				*to++ = name.at[i] == ';' ? ':' : (uint8_t)name.at[i];
		}
	}
	out->len = (size_t)(to - out->data);
}

void tk_perf_add_event(struct tk_buffer *out, struct tk_slice event)
{
	struct tk_slice rest = event;

	if (!tk_slice_drop_prefix(&rest, "cpu_core/") && !tk_slice_drop_prefix(&rest, "cpu_atom/") &&
	    !tk_slice_drop_prefix(&rest, "cpu_lowpower/")) {
		tk_buffer_add(out, event.at, event.len);
		return;
	}
	struct tk_slice name = tk_slice_take(&rest, '/');
	tk_slice_drop_prefix(&rest, ":");
	tk_buffer_printf(out, "%.*s%s%.*s", TK_SLICE_ARGS(name), rest.len ? ":" : "",
	                 TK_SLICE_ARGS(rest));
}

bool tk_perf_event_is(const char *event, const char *wanted)
{
	if (!tk_starts_with(event, wanted))
		return false;
	const char *rest = event + strlen(wanted);
	return !*rest || *rest == '/' || (*rest == ':' && !rest[1 + strspn(rest + 1, "ukhIGHpPSDWeb")]);
}

bool tk_perf_event_is_time(const char *event)
{
	return tk_perf_event_is(event, "cpu-clock") || tk_perf_event_is(event, "task-clock");
}

bool tk_perf_module_is_jit(struct tk_slice module)
{
	return tk_slice_find(module, "/tmp/perf-") && tk_slice_ends(module, ".map");
}
