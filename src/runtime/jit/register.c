#include "runtime/jit/register.h"

#include "base/text.h"
#include "base/util.h"

#define PAGE_SHIFT 12
#define MOST_LINKS (4 << 20)
#define LONGEST_NAME 1024

struct tk_jit_link {
	uint32_t entry;
	uint32_t older;
};

void tk_jit_register_clear(struct tk_jit_register *names)
{
	tk_strings_clear(&names->strings);
	tk_vec_clear(&names->entries);
	tk_vec_clear(&names->lines);
	tk_map_clear(&names->pages);
	tk_vec_clear(&names->links);
}

static uint32_t intern(struct tk_jit_register *names, const char *text)
{
	return tk_strings_intern(&names->strings, text, strlen(text));
}

/* Cuts ":NUMBER" off the end. */
static uint32_t take_number(char *text)
{
	char *colon = strrchr(text, ':');

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
		return 0;
	*colon = '\0';
	return (uint32_t)strtoul(colon + 1, NULL, 10);
}

/* "JS:*name /path/file.js:12:34", where the mark tells which compiler made it. */
static bool describe_v8(struct tk_jit_register *names, struct tk_jit_entry *entry, char *text)
{
	static const char *const kinds[] = { "JS:", "LazyCompile:", "Function:", "Script:", "Eval:" };

	for (size_t i = 0; i < TK_COUNT(kinds); i++) {
		if (!tk_starts_with(text, kinds[i]))
			continue;
		char *name = text + strlen(kinds[i]);
		name += strspn(name, "*~^+'");
		char *source = strstr(name, " /") ?: strrchr(name, ' ');
		if (source) {
			*source++ = '\0';
			uint32_t last = take_number(source);
			entry->line = take_number(source) ?: last;
			entry->file = intern(names, source);
		}
		entry->name = intern(names, *name ? name : "(anonymous)");
		return true;
	}
	return false;
}

/* "py::name:/path/file.py" */
static bool describe_python(struct tk_jit_register *names, struct tk_jit_entry *entry, char *text)
{
	static const char prefix[] = "py::";
	char *colon = tk_starts_with(text, prefix) ? strchr(text + strlen(prefix), ':') : NULL;

	if (!colon)
		return false;
	*colon = '\0';
	entry->name = intern(names, text + strlen(prefix));
	entry->file = intern(names, colon + 1);
	return true;
}

static uint32_t add_entry(struct tk_jit_register *names, struct tk_jit_entry entry)
{
	entry.serial = entry.serial ?: ++names->last_serial;
	if (!entry.name || !tk_vec_push(&names->entries, entry))
		return 0;
	for (uint64_t page = entry.mem_addr >> PAGE_SHIFT;
	     page <= (entry.mem_addr + entry.size - 1) >> PAGE_SHIFT; page++) {
		struct tk_jit_link link = { (uint32_t)names->entries.len,
			                        (uint32_t)tk_map_get(&names->pages, page) };

		if (tk_vec_push(&names->links, link))
			tk_map_put(&names->pages, page, names->links.len);
	}
	return (uint32_t)names->entries.len;
}

void tk_jit_register_add(struct tk_jit_register *names, struct tk_jit_entry entry, const char *name,
                         size_t len)
{
	char text[LONGEST_NAME];

	snprintf(text, sizeof(text), "%.*s", (int)TK_MIN(len, sizeof(text)), name);
	if (names->links.len > MOST_LINKS && !names->full_ns)
		names->full_ns = entry.time_ns + 1;
	if (!entry.size || entry.size > TK_JIT_LARGEST_CODE ||
	    entry.mem_addr + entry.size < entry.size || names->full_ns)
		return;
	entry.serial = 0;
	if (!describe_v8(names, &entry, text) && !describe_python(names, &entry, text))
		entry.name = intern(names, text);
	add_entry(names, entry);
}

/* Gives an entry of another register its lines and strings in this one. */
static bool adopt(struct tk_jit_register *names, const struct tk_jit_register *from,
                  struct tk_jit_entry *entry)
{
	size_t first_line = names->lines.len;

	if (!tk_vec_reserve(&names->lines, first_line + entry->line_count))
		return false;
	for (uint32_t i = 0; i < entry->line_count; i++)
		names->lines.at[names->lines.len++] = from->lines.at[entry->first_line + i];
	entry->first_line = (uint32_t)first_line;
	entry->name = intern(names, tk_strings_get(&from->strings, entry->name));
	entry->file = intern(names, tk_strings_get(&from->strings, entry->file));
	return true;
}

uint32_t tk_jit_register_copy(struct tk_jit_register *names, const struct tk_jit_register *from,
                              uint32_t id)
{
	struct tk_jit_entry entry = from->entries.at[id - 1];

	entry.time_ns = entry.serial = 0;
	return !names->full_ns && adopt(names, from, &entry) ? add_entry(names, entry) : 0;
}

/* Sets the places of the entries that still have a byte of that page. */
static void find_visible(const struct tk_jit_register *names, uint64_t page, uint64_t time_ns,
                         uint32_t *ids)
{
	bool is_taken[1 << PAGE_SHIFT] = { 0 };
	uint64_t start = page << PAGE_SHIFT;

	for (uint64_t id = tk_map_get(&names->pages, page); id; id = names->links.at[id - 1].older) {
		uint32_t found = names->links.at[id - 1].entry;
		const struct tk_jit_entry *entry = &names->entries.at[found - 1];
		uint64_t first = TK_MAX(entry->mem_addr, start) - start;
		uint64_t len = TK_MIN(entry->mem_addr + entry->size - start, sizeof(is_taken)) - first;

		if (memchr(is_taken + first, false, len))
			ids[found] = 1;
		if (entry->time_ns <= time_ns)
			memset(is_taken + first, true, len);
	}
}

bool tk_jit_register_compact(struct tk_jit_register *names, uint64_t time_ns, uint32_t *ids)
{
	tk_auto(tk_jit_register_clear) struct tk_jit_register other = {
		.last_serial = names->last_serial,
		.full_ns = names->full_ns,
		.has_header = names->has_header,
		.has_own_clock = names->has_own_clock,
		.line_shift = names->line_shift,
		.announced = names->announced,
	};

	for (size_t i = 0; i < names->pages.cap; i++) {
		if (names->pages.slots[i].value)
			find_visible(names, names->pages.slots[i].key, time_ns, ids);
	}
	for (size_t id = 1; id <= names->entries.len; id++) {
		struct tk_jit_entry entry = names->entries.at[id - 1];

		if (ids[id] && !(adopt(&other, names, &entry) && (ids[id] = add_entry(&other, entry))))
			return false;
	}
	if (!adopt(&other, names, &other.announced))
		return false;
	ids[0] = 0;
	tk_swap(*names, other);
	return true;
}

uint32_t tk_jit_register_find(const struct tk_jit_register *names, uint64_t mem_addr,
                              uint64_t time_ns)
{
	uint32_t later = 0;

	if (names->full_ns && time_ns >= names->full_ns)
		return 0;
	for (uint64_t id = tk_map_get(&names->pages, mem_addr >> PAGE_SHIFT); id;
	     id = names->links.at[id - 1].older) {
		uint32_t found = names->links.at[id - 1].entry;
		const struct tk_jit_entry *entry = &names->entries.at[found - 1];

		if (mem_addr - entry->mem_addr >= entry->size)
			continue;
		if (entry->time_ns <= time_ns)
			return found;
		later = found;
	}
	return later;
}

uint32_t tk_jit_register_line(const struct tk_jit_register *names, uint32_t id, uint64_t mem_addr)
{
	const struct tk_jit_entry *entry = &names->entries.at[id - 1];
	/* A perf map tells only where each function begins. Among real lines, that would pass for one.
	 */
	uint32_t line = names->has_header && !entry->line_count ? 0 : entry->line;

	for (uint32_t i = 0;
	     i < entry->line_count &&
	     names->lines.at[entry->first_line + i].code_offset <= mem_addr - entry->mem_addr;
	     i++)
		line = names->lines.at[entry->first_line + i].line;
	return line;
}
