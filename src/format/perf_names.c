#include "format/perf_names.h"

#include <ctype.h>

#include "base/text.h"
#include "base/util.h"
#include "object/demangle.h"

#define RUST_HASH_DIGITS 16

/* The end of the characters from i on that are neither a bracket, nor an arrow or an operator. */
static size_t skip_plain(struct tk_slice name, size_t i)
{
	static const bool is_sign[256] = { ['<'] = true, ['>'] = true, ['('] = true, [')'] = true,
		                               ['{'] = true, ['}'] = true, ['-'] = true };

	while (i < name.len && !is_sign[(uint8_t)name.at[i]] &&
	       !(i + 1 < name.len && memcmp(name.at + i, "op", 2) == 0))
		i++;
	return i;
}

/* Steps over one piece of a name, and keeps count of the brackets that are open. The signs of an
 * operator and of an arrow are no brackets. */
static size_t step(struct tk_slice name, size_t i, size_t *depth)
{
	struct tk_slice rest = { name.at + i, name.len - i };
	char c = *rest.at;
	size_t plain_end = skip_plain(name, i);

	if (plain_end > i)
		return plain_end;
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
	bool may_have_arrow = all.len && memchr(all.at, '-', all.len);
	size_t depth = 0;

	for (size_t i = 0; may_have_arrow && i + 2 < all.len; i = step(all, i, &depth)) {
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

static bool drop_rust_hash(struct tk_slice *name)
{
	struct tk_slice rest = *name;

	while (rest.len && name->len - rest.len < RUST_HASH_DIGITS &&
	       tk_is_hex_digit(rest.at[rest.len - 1]))
		rest.len--;
	if (name->len - rest.len < RUST_HASH_DIGITS || !tk_slice_drop_suffix(&rest, "::h"))
		return false;
	*name = rest;
	return true;
}

/* Takes an escape of rustc's legacy mangling off the text, and gives its character; or 0. */
static uint32_t take_rust_escape(struct tk_slice *text)
{
	static const char *const named[] = { "<$LT$", ">$GT$", "&$RF$", "*$BP$",
		                                 "@$SP$", "($LP$", ")$RP$", ",$C$" };
	struct tk_slice rest = *text;
	uint32_t point = 0;

	for (size_t i = 0; i < TK_COUNT(named); i++) {
		if (tk_slice_drop_prefix(text, named[i] + 1))
			return (uint32_t)*named[i];
	}
	if (!tk_slice_drop_prefix(&rest, "$u"))
		return 0;
	for (; rest.len && point < 0x11000 && tk_is_hex_digit(*rest.at); rest.at++, rest.len--)
		point = point << 4 | (uint32_t)((*rest.at & 0xf) + (*rest.at > '9' ? 9 : 0));
	if (point < ' ' || !tk_slice_drop_prefix(&rest, "$"))
		return 0;
	*text = rest;
	return point;
}

/* Java and Scala have dollars in their names too, but none of these. */
static bool has_rust_escapes(struct tk_slice name)
{
	return name.len && memchr(name.at, '$', name.len) &&
	       ((tk_slice_find(name, "$LT$") && tk_slice_find(name, "$GT$")) ||
	        tk_slice_find(name, "$u7b$") || tk_slice_find(name, "$u20$"));
}

static void add_rust_name(struct tk_buffer *out, struct tk_slice name)
{
	for (const char *start = name.at; name.len;) {
		bool starts_part = name.at == start || name.at[-1] == ':';
		uint32_t point;

		if (starts_part && tk_slice_starts(name, "_$"))
			tk_slice_drop_prefix(&name, "_");
		if (tk_slice_drop_prefix(&name, "..")) {
			tk_buffer_add_string(out, "::");
		} else if ((point = take_rust_escape(&name))) {
			for (uint32_t bytes = tk_utf8_encode(point == ';' ? ':' : point); bytes; bytes >>= 8)
				tk_buffer_add_uint(out, bytes, 1);
		} else {
			tk_buffer_add(out, *name.at == ';' ? ":" : name.at, 1);
			name = tk_slice_between(name.at + 1, tk_slice_end(name));
		}
	}
}

void tk_perf_add_function(struct tk_buffer *out, struct tk_slice name)
{
	if (drop_rust_hash(&name) || has_rust_escapes(name)) {
		add_rust_name(out, name);
		return;
	}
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

void tk_perf_add_symbol(struct tk_buffer *out, struct tk_slice name)
{
	bool is_mangled = tk_slice_starts(name, "_Z") || tk_slice_starts(name, "_R");
	tk_auto_free char *symbol = is_mangled ? strndup(name.at, name.len) : NULL;

	if (symbol)
		tk_demangle(symbol, out);
	else
		tk_perf_add_function(out, name);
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

bool tk_perf_module_is_kernel(struct tk_slice module)
{
	struct tk_slice file = tk_slice_basename(module);

	(void)(tk_slice_drop_suffix(&file, ".xz") || tk_slice_drop_suffix(&file, ".zst") ||
	       tk_slice_drop_suffix(&file, ".gz") || tk_slice_drop_suffix(&file, ".debug"));
	return tk_slice_starts(file, "[kernel") || tk_slice_starts(file, "[guest.kernel") ||
	       tk_slice_ends(file, "vmlinux") || tk_slice_starts(file, "vmlinux-") ||
	       tk_slice_starts(file, "vmlinuz") || tk_slice_ends(file, ".ko");
}

bool tk_perf_module_is_jit(struct tk_slice module)
{
	struct tk_slice file = tk_slice_basename(module);

	return (tk_slice_starts(file, "perf-") && tk_slice_ends(file, ".map")) ||
	       (tk_slice_starts(file, "jitted-") && tk_slice_ends(file, ".so"));
}
