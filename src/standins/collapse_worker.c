#include "standins/collapse_worker.h"

#include "format/perf_names.h"

/* The first byte of a frame's name says how it came about. */
enum origin {
	PRINTED = 'p',
	PRINTED_INLINED = 'i',
	EXPANDED = 'e',
	NOWHERE = 'n', /* in no module, so it has no source */
};

void tk_collapse_worker_clear(struct tk_collapse_worker *worker)
{
	tk_script_scanner_clear(&worker->scanner);
	tk_blobs_clear(&worker->names);
	tk_trie_clear(&worker->stacks);
	tk_line_counts_clear(&worker->weights);
	tk_vec_clear(&worker->last_stack);
	tk_buffer_clear(&worker->text);
	tk_vec_clear(&worker->spellings);
}

static uint32_t take_text(struct tk_collapse_worker *worker)
{
	const char *text = tk_buffer_string(&worker->text);

	return worker->text.failed ? 0 : tk_blobs_intern(&worker->names, text, worker->text.len);
}

static void mark(struct tk_buffer *text, size_t start, const char *suffix)
{
	if (!strstr(tk_buffer_string(text) + (text->failed ? 0 : start), suffix))
		tk_buffer_add_string(text, suffix);
}

static bool is_kernel(struct tk_slice module)
{
	return (tk_slice_starts(module, "[") && !tk_slice_find(module, "unknown")) ||
	       tk_perf_module_is_kernel(module);
}

static void add_stand_in(struct tk_collapse_worker *worker, const struct tk_script_frame *frame)
{
	struct tk_buffer *text = &worker->text;

	tk_buffer_add_string(text, "[");
	tk_perf_add_function(text, tk_slice_is(frame->module, "[unknown]")
	                               ? tk_slice_of("unknown")
	                               : tk_slice_basename(frame->module));
	if (worker->options->with_addresses)
		tk_buffer_printf(text, " <%.*s>", TK_SLICE_ARGS(frame->address));
	tk_buffer_add_string(text, "]");
}

static bool expand(struct tk_collapse_worker *worker, const struct tk_script_frame *frame)
{
	const struct tk_collapse_options *options = worker->options;

	worker->text.len = 0;
	tk_buffer_add_uint(&worker->text, EXPANDED, 1);
	pthread_mutex_lock(worker->expand_lock);
	options->expand(options->context, frame, &worker->text);
	pthread_mutex_unlock(worker->expand_lock);
	return worker->text.len > 1;
}

static uint32_t take_frame(void *context, const struct tk_script_frame *frame)
{
	struct tk_collapse_worker *worker = context;
	const struct tk_collapse_options *options = worker->options;
	struct tk_buffer *text = &worker->text;
	bool is_nowhere =
		tk_slice_is(frame->symbol, "[unknown]") && tk_slice_is(frame->module, "[unknown]");

	if (options->expand && expand(worker, frame))
		return take_text(worker);
	text->len = 0;
	tk_buffer_add_uint(text,
	                   is_nowhere          ? NOWHERE
	                   : frame->is_inlined ? PRINTED_INLINED
	                                       : PRINTED,
	                   1);
	for (struct tk_slice rest = frame->symbol; rest.len;) {
		bool is_first = rest.at == frame->symbol.at;
		struct tk_slice function = tk_perf_take_function(&rest);
		size_t start = text->len;

		tk_buffer_add(text, ";", !is_first);
		if (tk_slice_is(function, "[unknown]"))
			add_stand_in(worker, frame);
		else
			tk_perf_add_function(text, function);
		if (!is_first)
			mark(text, start, "_[i]");
		else if (options->marks_kernel && is_kernel(frame->module))
			mark(text, start, "_[k]");
		else if (options->marks_jit && tk_perf_module_is_jit(frame->module))
			mark(text, start, "_[j]");
	}
	return take_text(worker);
}

/* Where perf has no line it prints "module[address]", and the address is left out. */
static uint32_t take_source(void *context, uint32_t frame, struct tk_slice line)
{
	struct tk_collapse_worker *worker = context;
	const struct tk_blob *name = tk_blob_at(&worker->names, frame);
	struct tk_buffer *text = &worker->text;

	if (!worker->options->with_source_lines || *name->bytes == NOWHERE || *name->bytes == EXPANDED)
		return frame;
	tk_slice_drop_suffix(&line, " (inlined)");
	text->len = 0;
	tk_buffer_add(text, name->bytes, name->len);
	tk_buffer_add_string(text, ":");
	for (; line.len; tk_slice_take(&line, ']')) {
		struct tk_slice part = tk_slice_take(&line, '[');

		for (size_t i = 0; i < part.len; i++)
			tk_buffer_add(text, part.at[i] == ';' ? ":" : part.at + i, 1);
	}
	return text->len == name->len + 1 ? frame : take_text(worker);
}

static uint32_t intern_again(struct tk_collapse_worker *worker, uint32_t *last,
                             struct tk_slice text)
{
	const struct tk_blob *known = *last ? tk_blob_at(&worker->names, *last) : NULL;

	if (!known || known->len != text.len || memcmp(known->bytes, text.at, text.len) != 0)
		*last = tk_blobs_intern(&worker->names, text.at, text.len);
	return *last;
}

static uint32_t thread_of(struct tk_collapse_worker *worker, const struct tk_heading *heading)
{
	const struct tk_collapse_options *options = worker->options;
	struct tk_buffer *text = &worker->text;

	if (!options->with_pid && !options->with_tid)
		return intern_again(worker, &worker->last_thread, heading->thread);
	struct tk_slice pid = heading->pid.len ? heading->pid : tk_slice_of("?");
	struct tk_slice tid = heading->tid.len ? heading->tid : tk_slice_of("?");
	worker->lacks_pid |= !heading->pid.len;
	text->len = 0;
	tk_buffer_add(text, heading->thread.at, heading->thread.len);
	tk_buffer_add(text, "-", 1);
	tk_buffer_add(text, pid.at, pid.len);
	tk_buffer_add(text, "/", options->with_tid);
	tk_buffer_add(text, tid.at, options->with_tid ? tid.len : 0);
	return take_text(worker);
}

/* perf's own lines for inlined functions would repeat what the expansion of their caller has. */
static void drop_repeats(const struct tk_collapse_worker *worker, tk_ids *frames)
{
	size_t kept = 0;
	size_t real = 0;

	for (size_t i = 0; i < frames->len; i++) {
		char origin = *tk_blob_at(&worker->names, frames->at[i])->bytes;

		kept = origin == EXPANDED ? real : kept;
		frames->at[kept++] = frames->at[i];
		real = origin == PRINTED_INLINED ? real : kept;
	}
	frames->len = kept;
}

/* The names come last first. Most of them are those of the sample before. 0 when memory runs out.
 */
static uint32_t add_stack(struct tk_collapse_worker *worker, const tk_ids *names)
{
	struct tk_trie *stacks = &worker->stacks;
	tk_ids *path = &worker->last_stack;
	size_t depth = 0;

	if ((!stacks->values.len && !tk_trie_begin(stacks)) || !tk_vec_reserve(path, names->len))
		return 0;
	while (depth < TK_MIN(path->len, names->len) &&
	       stacks->values.at[path->at[depth]] == names->at[names->len - 1 - depth])
		depth++;
	uint32_t entry = depth ? path->at[depth - 1] : 0;
	for (path->len = depth; path->len < names->len; path->at[path->len++] = entry) {
		if (!(entry = tk_trie_child(stacks, entry, names->at[names->len - 1 - path->len])))
			return 0;
	}
	return entry;
}

static bool take_sample(void *context, const struct tk_heading *heading, tk_ids *frames)
{
	struct tk_collapse_worker *worker = context;
	uint32_t thread = thread_of(worker, heading);
	uint32_t event = intern_again(worker, &worker->last_event, heading->event);

	if (worker->options->expand)
		drop_repeats(worker, frames);
	if (!thread || !event || !tk_vec_push(frames, thread) || !tk_vec_push(frames, event))
		return false;
	uint32_t entry = add_stack(worker, frames);
	worker->first_event = worker->first_event ?: event;
	return entry && tk_line_counts_add(&worker->weights, entry, heading->period ?: 1);
}

const struct tk_script_sink tk_collapse_sink = { take_frame, take_source, take_sample };

/* A JVM's signatures have an L before each class. */
static void add_java_names(struct tk_buffer *line, struct tk_slice names)
{
	while (names.len) {
		struct tk_slice name = tk_slice_take(&names, ';');

		if (memchr(name.at, '/', name.len))
			tk_slice_drop_prefix(&name, "L");
		tk_buffer_add(line, name.at, name.len);
		tk_buffer_add(line, ";", names.len > 0);
	}
}

/* Where a stack has come to in the lines. */
struct place {
	uint32_t entry : 31;
	uint32_t is_java : 1;
};

/* No entry has this number. */
#define LEFT_OUT INT32_MAX

/* Where its run of spellings starts, or 0 when memory runs out. */
static uint32_t spell(struct tk_collapse_worker *worker, const struct tk_blob *name, bool is_java,
                      struct tk_sorted_lines *lines)
{
	struct tk_slice text = { name->bytes + 1, name->len - 1 };
	tk_ids *spellings = &worker->spellings;

	if (is_java) {
		worker->text.len = 0;
		add_java_names(&worker->text, text);
		text = (struct tk_slice){ tk_buffer_string(&worker->text), worker->text.len };
	}
	if (worker->text.failed || (!spellings->len && !tk_vec_push(spellings, 0)))
		return 0;
	uint32_t start = (uint32_t)spellings->len;
	return tk_sorted_lines_split(lines, text, spellings) && tk_vec_push(spellings, 0) ? start : 0;
}

/* A line does not begin with an empty name. */
static bool add_frame(struct tk_collapse_worker *worker, struct tk_blob *name, struct place *place,
                      struct tk_sorted_lines *lines)
{
	if (!place->entry && name->len == 1)
		return true;
	uint64_t at = place->is_java ? (name->link = name->link ?: spell(worker, name, true, lines))
	                             : (name->value = name->value ?: spell(worker, name, false, lines));
	for (; at && worker->spellings.at[at]; at++) {
		if (!(place->entry = tk_trie_child(&lines->trie, place->entry, worker->spellings.at[at])))
			return false;
	}
	return at;
}

/* 0 when memory runs out. */
static uint32_t begin_line(struct tk_sorted_lines *lines, const char *name, size_t len)
{
	uint32_t id = tk_blobs_intern(&lines->names, name, len);

	return id ? tk_trie_child(&lines->trie, 0, id) : 0;
}

static bool add_thread(struct tk_collapse_worker *worker, const struct tk_blob *name,
                       struct place *place, struct tk_sorted_lines *lines)
{
	if (!name->len)
		return true;
	worker->text.len = 0;
	char *to = (char *)tk_buffer_extend(&worker->text, name->len);
	for (size_t i = 0; to && i < name->len; i++)
		to[i] = (char)(name->bytes[i] == ' ' ? '_' : name->bytes[i] == ';' ? ':' : name->bytes[i]);
	place->is_java = strncmp(name->bytes, "java", 4) == 0;
	return to && (place->entry = begin_line(lines, to, name->len));
}

bool tk_collapse_add_lines(struct tk_collapse_worker *worker, struct tk_sorted_lines *lines,
                           bool (*wants)(void *context, const char *event), void *context)
{
	const struct tk_trie *stacks = &worker->stacks;
	tk_auto_free struct place *places = calloc(stacks->values.len + 1, sizeof(*places));
	bool ok = places;

	for (uint32_t id = 1; ok && id < stacks->values.len; id++) {
		struct tk_blob *name = tk_blob_at(&worker->names, stacks->values.at[id]);
		uint32_t parent = tk_trie_parent(stacks, id);

		if (!parent)
			places[id].entry = wants(context, name->bytes) ? 0 : LEFT_OUT;
		else if ((places[id] = places[parent]).entry == LEFT_OUT)
			continue;
		else if (!places[id].entry && !tk_trie_parent(stacks, parent))
			ok = add_thread(worker, name, &places[id], lines);
		else
			ok = add_frame(worker, name, &places[id], lines);
	}
	for (size_t i = 0; ok && i < worker->weights.list.len; i++) {
		const struct tk_line_count *weight = &worker->weights.list.at[i];
		uint32_t entry = places[weight->entry].entry;

		entry = entry ?: begin_line(lines, "[unknown]", strlen("[unknown]"));
		ok = entry == LEFT_OUT ||
		     (entry && tk_line_counts_add(&lines->counts, entry, weight->count));
	}
	return ok;
}
