#include "runtime/v8/scripts.h"

#include "base/util.h"
#include "process/procfs.h"
#include "process/root.h"

void tk_v8_script_free(struct tk_v8_script *script)
{
	if (!script)
		return;
	free(script->path);
	tk_vec_clear(&script->line_starts);
	tk_v8_classes_clear(&script->classes);
	tk_source_map_clear(&script->map);
	free(script);
}

TK_DEFINE_AUTO(tk_v8_script_free, struct tk_v8_script)

size_t tk_v8_script_size(const struct tk_v8_script *script)
{
	return sizeof(*script) + script->line_starts.cap * sizeof(*script->line_starts.at) +
	       script->classes.runs.cap * sizeof(*script->classes.runs.at) +
	       script->map.runs.cap * sizeof(*script->map.runs.at);
}

static bool find_lines(struct tk_v8_script *script, const tk_v8_text *source)
{
	bool ok = tk_vec_push(&script->line_starts, 0);

	for (size_t i = 0; ok && i < source->len; i++)
		ok = source->at[i] != '\n' || tk_vec_push(&script->line_starts, i + 1);
	return ok;
}

static void load_map(struct tk_v8_script *script, const tk_v8_text *source, pid_t pid)
{
	static const uint16_t word[] = u"sourceMappingURL=";
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	tk_auto(tk_root_close) struct tk_root root = { -1, -1 };
	size_t lines = script->line_starts.len;
	size_t start = script->line_starts.at[lines - TK_MIN(lines, 4)];

	if (start == source->len ||
	    !memmem(source->at + start, (source->len - start) * sizeof(*word), word,
	            sizeof(word) - sizeof(*word)) ||
	    !tk_root_open(&root, tk_proc_live_thread(pid)))
		return;
	tk_v8_encode(source->at, source->len, &text);
	tk_source_map_load(&script->map, script->path, tk_buffer_reader(&text), tk_root_opener(&root));
}

/* Its name and its source can be young, which any collection moves. */
struct tk_v8_script *tk_v8_script_read(struct tk_v8_heap *heap, uint64_t reference)
{
	tk_auto(tk_v8_script_free_local) struct tk_v8_script *script = calloc(1, sizeof(*script));
	tk_auto(tk_vec_clear) tk_v8_text source = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer url = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer path = { 0 };
	struct tk_v8_object before = tk_v8_load(heap, reference);
	int32_t name_at = heap->at[TK_V8_SCRIPT_NAME];
	int32_t source_at = heap->at[TK_V8_SCRIPT_SOURCE];
	uint64_t name = tk_v8_member(&before, name_at);
	uint32_t name_type = tk_v8_load(heap, name).type;

	/* Code from eval has `undefined` for a name. */
	if (!script || name_type == TK_V8_NO_TYPE ||
	    (name_type < (uint32_t)heap->at[TK_V8_FIRST_NON_STRING] &&
	     !tk_v8_add_utf8(heap, name, &url)))
		return NULL;
	if (!tk_v8_add_text(heap, tk_v8_member(&before, source_at), &source)) {
		/* A collection has moved it, and has yet to tell the script. */
		if (tk_v8_load(heap, tk_v8_member(&before, source_at)).type == TK_V8_NO_TYPE)
			return NULL;
		source.len = 0;
	}
	struct tk_v8_object after = tk_v8_load(heap, reference);
	if (tk_v8_member(&after, name_at) != name ||
	    tk_v8_member(&after, source_at) != tk_v8_member(&before, source_at))
		return NULL;
	tk_add_path_of_url(&path, url.len ? tk_buffer_string(&url) : "<anonymous>");
	script->path = strdup(tk_buffer_string(&path));
	script->first_line = tk_v8_smi(tk_v8_member(&before, name_at + TK_V8_WORD));
	if (!script->path || (source.len && !find_lines(script, &source)))
		return NULL;
	tk_v8_find_classes(&script->classes, source.at, source.len);
	if (source.len)
		load_map(script, &source, heap->remote.pid);
	return tk_move(script);
}

struct tk_v8_place tk_v8_script_place(const struct tk_v8_script *script, uint64_t position)
{
	size_t rank = tk_vec_rank(&script->line_starts, position);

	if (!rank)
		return (struct tk_v8_place){ script->path };
	uint64_t place = tk_source_map_place(rank - 1, position - script->line_starts.at[rank - 1]);
	const struct tk_mapped *run = tk_source_map_find(&script->map, place);
	if (!run)
		return (struct tk_v8_place){ script->path,
			                         (uint32_t)TK_MAX((int64_t)rank + script->first_line, 0) };
	return (struct tk_v8_place){ script->map.files.at[run->file - 1], run->line,
		                         run->name && run->place == place
		                             ? script->map.names.at[run->name - 1]
		                             : NULL };
}
