#include "runtime/v8/source_map.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/json_value.h"
#include "base/text.h"
#include "base/util.h"

#define LARGEST_FILE (64 * TK_MIB)
#define COMMENT "//# sourceMappingURL="
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void tk_source_map_clear(struct tk_source_map *map)
{
	for (size_t i = 0; i < map->files.len; i++)
		free(map->files.at[i]);
	for (size_t i = 0; i < map->names.len; i++)
		free(map->names.at[i]);
	tk_vec_clear(&map->runs);
	tk_vec_clear(&map->files);
	tk_vec_clear(&map->names);
}

static void add_unescaped(struct tk_buffer *out, const char *text)
{
	for (; *text; text++) {
		char byte = *text;

		if (byte == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2])) {
			byte = (char)strtol((char[]){ text[1], text[2], 0 }, NULL, 16);
			text += 2;
		}
		tk_buffer_add(out, &byte, 1);
	}
}

void tk_add_path_of_url(struct tk_buffer *out, const char *url)
{
	if (tk_starts_with(url, "file:///"))
		add_unescaped(out, url + strlen("file://"));
	else
		tk_buffer_add_string(out, url);
}

/* Adds `name` as seen from the file `base`. */
static void add_resolved(struct tk_buffer *out, const char *base, const char *name)
{
	if (*name == '/' || strstr(name, "://"))
		return tk_add_path_of_url(out, name);
	tk_buffer_add(out, base, (size_t)(tk_basename(base) - base));
	for (; tk_starts_with(name, "./") || tk_starts_with(name, "../");
	     name = strchr(name, '/') + 1) {
		const uint8_t *slash =
			name[1] == '.' && out->len > 1 ? memrchr(out->data, '/', out->len - 1) : NULL;

		out->len = slash ? (size_t)(slash + 1 - out->data) : out->len;
	}
	tk_buffer_add_string(out, name);
}

/* -1 for any other character. */
static int digit_of(char character)
{
	static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const char *found = character ? strchr(digits, character) : NULL;

	return found ? (int)(found - digits) : -1;
}

static void add_base64(struct tk_buffer *out, const char *text)
{
	unsigned bits = 0, count = 0;

	for (int digit; (digit = digit_of(*text++)) >= 0;) {
		bits = (bits << 6 | (unsigned)digit) & 0xffff;
		count += 6;
		if (count >= 8)
			tk_buffer_add_uint(out, bits >> (count -= 8), 1);
	}
}

/* Five bits a digit, the lowest first. The lowest of all is the sign. */
static bool add_change(const char **text, uint32_t *value)
{
	uint64_t change = 0;

	for (int shift = 0, digit; shift < 35 && (digit = digit_of(**text)) >= 0; shift += 5) {
		++*text;
		change |= (uint64_t)(digit & 31) << shift;
		if (digit < 32) {
			*value += (uint32_t)(change & 1 ? -(change >> 1) : change >> 1);
			return true;
		}
	}
	return false;
}

static bool parse_mappings(struct tk_source_map *map, const char *text)
{
	enum {
		COLUMN,
		SOURCE,
		LINE,
		SOURCE_COLUMN,
		NAME,
		FIELDS
	};
	uint32_t at[FIELDS] = { 0 };

	for (uint64_t line = 0; *text; text += !!*text) {
		size_t count = 0;

		while (*text && *text != ',' && *text != ';') {
			if (count == FIELDS || !add_change(&text, &at[count++]))
				return false;
		}
		struct tk_mapped run = { tk_source_map_place(line, at[COLUMN]),
			                     count > LINE ? at[SOURCE] + 1 : 0, at[LINE] + 1,
			                     count > NAME ? at[NAME] + 1 : 0 };
		if (run.file > map->files.len || run.name > map->names.len ||
		    (count && !tk_vec_push(&map->runs, run)))
			return false;
		line += *text == ';';
		at[COLUMN] = *text == ';' ? 0 : at[COLUMN];
	}
	return tk_vec_sort_by_key(&map->runs);
}

static bool add_file(struct tk_source_map *map, const char *base, const char *root,
                     const char *name)
{
	tk_auto(tk_buffer_clear) struct tk_buffer whole = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer path = { 0 };

	tk_buffer_printf(&whole, "%s%s%s", root, *root && !tk_ends_with(root, "/") ? "/" : "", name);
	add_resolved(&path, base, tk_buffer_string(&whole));
	tk_auto_free char *own = strdup(tk_buffer_string(&path));
	return own && tk_vec_push(&map->files, own) && tk_move(own);
}

bool tk_source_map_parse(struct tk_source_map *map, const char *json, const char *base)
{
	static const char *const keys[] = { "mappings", "sources", "names", "sourceRoot", NULL };
	struct tk_buffer values[TK_COUNT(keys) - 1] = { 0 };
	bool ok = tk_json_add_strings(values, json, keys);

	for (struct tk_reader r = tk_buffer_reader(&values[1]); ok && tk_reader_left(&r);)
		ok = add_file(map, base, tk_buffer_string(&values[3]), tk_read_string(&r));
	for (struct tk_reader r = tk_buffer_reader(&values[2]); ok && tk_reader_left(&r);) {
		tk_auto_free char *name = strdup(tk_read_string(&r));

		ok = name && tk_vec_push(&map->names, name) && tk_move(name);
	}
	ok = ok && parse_mappings(map, tk_buffer_string(&values[0]));
	for (size_t i = 0; i < TK_COUNT(values); i++)
		tk_buffer_clear(&values[i]);
	if (!ok)
		tk_source_map_clear(map);
	return ok;
}

static bool add_content(struct tk_buffer *out, struct tk_opener opener, const char *path)
{
	tk_auto_close int fd = *path == '/' ? opener.open(opener.context, path) : -1;
	struct stat file;

	return fd >= 0 && fstat(fd, &file) == 0 && file.st_size <= (off_t)LARGEST_FILE &&
	       tk_buffer_add_fd(out, fd);
}

static bool has_text(struct tk_opener opener, const char *path, struct tk_reader text)
{
	tk_auto(tk_buffer_clear) struct tk_buffer file = { 0 };

	if (!add_content(&file, opener, path) || file.len < text.len)
		return false;
	size_t skipped = file.len - text.len;
	return (!skipped ||
	        (skipped == strlen(BYTE_ORDER_MARK) && !memcmp(file.data, BYTE_ORDER_MARK, skipped))) &&
	       memcmp(file.data + skipped, text.data, text.len) == 0;
}

/* The comment must be the last line that is not blank. */
static char *url_in(struct tk_reader text)
{
	size_t end = text.len;

	while (end && isspace(text.data[end - 1]))
		end--;
	const uint8_t *newline = end ? memrchr(text.data, '\n', end) : NULL;
	size_t start = newline ? (size_t)(newline - text.data) : 0;
	const char *found =
		end ? memmem(text.data + start, end - start, COMMENT, strlen(COMMENT)) : NULL;
	if (!found)
		return NULL;
	found += strlen(COMMENT);
	return strndup(found, (size_t)((const char *)text.data + end - found));
}

void tk_source_map_load(struct tk_source_map *map, const char *path, struct tk_reader text,
                        struct tk_opener opener)
{
	tk_auto(tk_buffer_clear) struct tk_buffer json = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer map_path = { 0 };
	tk_auto_free char *url = url_in(text);

	if (url && tk_starts_with(url, "data:")) {
		const char *encoded = strstr(url, ";base64,");

		add_base64(&json, encoded ? encoded + strlen(";base64,") : "");
		tk_source_map_parse(map, tk_buffer_string(&json), path);
	} else if (url && has_text(opener, path, text)) {
		add_unescaped(&name, url);
		add_resolved(&map_path, path, tk_buffer_string(&name));
		if (add_content(&json, opener, tk_buffer_string(&map_path)))
			tk_source_map_parse(map, tk_buffer_string(&json), tk_buffer_string(&map_path));
	}
}

const struct tk_mapped *tk_source_map_find(const struct tk_source_map *map, uint64_t place)
{
	size_t rank = tk_vec_rank(&map->runs, place);
	const struct tk_mapped *run = rank ? &map->runs.at[rank - 1] : NULL;

	return run && run->file && run->place >> 32 == place >> 32 ? run : NULL;
}
