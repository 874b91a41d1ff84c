/* Workers take blocks of whole samples from the stream in turn, and sum their stacks apart. */
#include "standins/collapse.h"

#include "base/text.h"
#include "format/lines.h"
#include "format/perf_names.h"
#include "standins/collapse_worker.h"

/* A short input is done before more threads would have started. */
#define BLOCKS_FOR_EACH_WORKER 4

struct thread {
	struct tk_collapse_worker worker;
	struct tk_collapse *collapse;
	pthread_t id;
	struct tk_buffer block;
	size_t first_event_block; /* where the worker met its first event */
	size_t first_skip_block;
};

struct tk_collapse {
	const struct tk_collapse_options *options;
	struct thread *threads;
	pthread_mutex_t expand_lock;
	struct tk_script_layout layout;

	pthread_mutex_t lock; /* for the rest */
	struct tk_stream *text;
	TK_VEC(uint64_t) block_lines;
	size_t started;
	struct tk_error err;
};

struct tk_collapse *tk_collapse_new(const struct tk_collapse_options *options)
{
	tk_auto_free struct tk_collapse *collapse = calloc(1, sizeof(*collapse));

	if (!collapse || !(collapse->threads = calloc(options->workers, sizeof(struct thread))))
		return NULL;
	collapse->options = options;
	pthread_mutex_init(&collapse->lock, NULL);
	pthread_mutex_init(&collapse->expand_lock, NULL);
	for (struct thread *thread = collapse->threads; thread < collapse->threads + options->workers;
	     thread++) {
		thread->collapse = collapse;
		thread->worker = (struct tk_collapse_worker){ options,
			                                          &collapse->expand_lock,
			                                          { &collapse->layout, &tk_collapse_sink,
			                                            &thread->worker } };
	}
	return tk_move(collapse);
}

void tk_collapse_free(struct tk_collapse *collapse)
{
	if (!collapse)
		return;
	for (size_t i = 0; i < collapse->options->workers; i++) {
		tk_collapse_worker_clear(&collapse->threads[i].worker);
		tk_buffer_clear(&collapse->threads[i].block);
	}
	tk_vec_clear(&collapse->block_lines);
	free(collapse->threads);
	free(collapse);
}

/* Called with the lock held, which it lets go of while it works. */
static void scan_block(struct thread *thread)
{
	struct tk_collapse *collapse = thread->collapse;
	struct tk_script_scanner *scanner = &thread->worker.scanner;
	size_t block = collapse->block_lines.len - 1;
	struct tk_error err;

	pthread_mutex_unlock(&collapse->lock);
	thread->first_event_block = thread->worker.first_event ? thread->first_event_block : block;
	thread->first_skip_block = scanner->skipped.count ? thread->first_skip_block : block;
	scanner->lines = 0;
	bool ok = tk_script_scan(scanner, tk_text_of(tk_buffer_reader(&thread->block)), &err);
	pthread_mutex_lock(&collapse->lock);
	collapse->block_lines.at[block] = scanner->lines;
	if (!ok)
		collapse->err = err;
}

static void *work(void *argument)
{
	struct thread *thread = argument;
	struct tk_collapse *collapse = thread->collapse;

	pthread_mutex_lock(&collapse->lock);
	for (size_t taken = 1;
	     !*collapse->err.message &&
	     tk_stream_take_lines(collapse->text, &thread->block, tk_script_cut, &collapse->layout);
	     taken++) {
		struct thread *next = &collapse->threads[collapse->started];

		if (thread == collapse->threads && taken % BLOCKS_FOR_EACH_WORKER == 0 &&
		    collapse->started < collapse->options->workers)
			collapse->started += pthread_create(&next->id, NULL, work, next) == 0;
		if (tk_vec_push(&collapse->block_lines, 0))
			scan_block(thread);
		else
			tk_fail_memory(&collapse->err);
	}
	pthread_mutex_unlock(&collapse->lock);
	return NULL;
}

/* Tells of the input that has just been read, and readies the workers for another. */
static bool settle(struct tk_collapse *collapse, size_t first_block, struct tk_buffer *notes)
{
	struct tk_skipped skipped = { 0 };
	size_t skip_block = SIZE_MAX;
	uint64_t count = 0;
	uint64_t samples = 0;
	bool has_call_graphs = false;

	for (struct thread *thread = collapse->threads; thread < collapse->threads + collapse->started;
	     thread++) {
		struct tk_script_scanner *scanner = &thread->worker.scanner;

		if (scanner->skipped.count && thread->first_skip_block < skip_block) {
			skipped = scanner->skipped;
			skip_block = thread->first_skip_block;
		}
		count += scanner->skipped.count;
		samples += scanner->samples;
		has_call_graphs |= scanner->has_call_graphs;
		scanner->skipped.count = scanner->samples = scanner->has_call_graphs = 0;
	}
	for (size_t block = first_block; count && block < skip_block; block++)
		skipped.first_number += collapse->block_lines.at[block];
	skipped.count = count;
	tk_skipped_tell(&skipped, notes);
	if (samples && !has_call_graphs)
		tk_buffer_add_string(notes, TK_NO_CALL_GRAPHS "\n");
	return samples;
}

bool tk_collapse_add(struct tk_collapse *collapse, struct tk_stream *text, struct tk_buffer *notes,
                     struct tk_error *err)
{
	size_t first_block = collapse->block_lines.len;

	collapse->layout = tk_script_layout_of(tk_text_of(tk_stream_peek(text, TK_SNIFFED_SIZE)));
	collapse->text = text;
	collapse->started = 1;
	work(collapse->threads);
	for (size_t i = 1; i < collapse->started; i++)
		pthread_join(collapse->threads[i].id, NULL);
	if (*collapse->err.message)
		return tk_fail(err, 0, "%s", collapse->err.message);
	return settle(collapse, first_block, notes) ||
	       tk_fail(err, 0, "it looks like perf script text, but has no samples");
}

/* Events go by their names without a kind of core. */
struct events {
	const char *asked;     /* or NULL */
	struct tk_blobs names; /* of those that are left out */
	struct tk_buffer wanted;
	struct tk_buffer name;
};

static void events_clear(struct events *events)
{
	tk_blobs_clear(&events->names);
	tk_buffer_clear(&events->wanted);
	tk_buffer_clear(&events->name);
}

static void find_first_event(const struct tk_collapse *collapse, struct tk_buffer *name)
{
	const struct thread *first = NULL;

	for (size_t i = 0; i < collapse->options->workers; i++) {
		const struct thread *thread = &collapse->threads[i];

		if (thread->worker.first_event &&
		    (!first || thread->first_event_block < first->first_event_block))
			first = thread;
	}
	if (first)
		tk_perf_add_event(
			name, tk_slice_of(tk_blob_at(&first->worker.names, first->worker.first_event)->bytes));
}

static bool is_wanted(void *context, const char *printed)
{
	struct events *events = context;
	const char *asked = events->asked;

	events->name.len = 0;
	tk_perf_add_event(&events->name, tk_slice_of(printed));
	const char *name = tk_buffer_string(&events->name);
	bool wanted = asked ? strcmp(printed, asked) == 0 || tk_perf_event_is(name, asked)
	                    : strcmp(name, tk_buffer_string(&events->wanted)) == 0;
	if (!wanted)
		tk_blobs_intern(&events->names, name, strlen(name));
	return wanted || !*printed;
}

bool tk_collapse_write(struct tk_collapse *collapse, FILE *out, struct tk_buffer *notes,
                       struct tk_error *err)
{
	const struct tk_collapse_options *options = collapse->options;
	tk_auto(events_clear) struct events events = { options->event };
	tk_auto(tk_sorted_lines_clear) struct tk_sorted_lines lines = { 0 };
	bool lacks_pid = false;

	if (!tk_trie_begin(&lines.trie))
		return tk_fail_memory(err);
	find_first_event(collapse, &events.wanted);
	for (size_t i = 0; i < options->workers; i++) {
		lacks_pid |= collapse->threads[i].worker.lacks_pid;
		if (!tk_collapse_add_lines(&collapse->threads[i].worker, &lines, is_wanted, &events))
			return tk_fail_memory(err);
	}
	events.name.len = 0;
	for (uint32_t id = 0; (id = tk_blobs_next(&events.names, id));)
		tk_buffer_printf(&events.name, "%s%s", events.name.len ? ", " : "",
		                 tk_blob_at(&events.names, id)->bytes);
	const char *others = tk_buffer_string(&events.name);
	if (!lines.counts.list.len)
		return tk_fail(err, 0, "no sample is of the event '%s'\nThe events are: %s.",
		               options->event ?: "", others);
	if (*others && !options->event)
		tk_buffer_printf(notes, "kept the samples of %s; --event-filter picks another: %s\n",
		                 tk_buffer_string(&events.wanted), others);
	if (lacks_pid)
		tk_buffer_add_string(notes, "the text has no process ids; 'script -F +pid' prints them\n");
	return tk_sorted_lines_write(&lines, out) || tk_fail_memory(err);
}
