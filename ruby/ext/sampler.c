/* Takibi::Sampler: the core's recording of this process. */
#include <signal.h>

#include "heap.h"
#include "source/notes.h"
#include "source/signal/self.h"
#include "sources.h"

static const struct tk_sampler public_api = { .name = "Ruby's API", .follows_recipes = true };

static uint64_t number(VALUE options, const char *key)
{
	return NUM2ULL(tk_rb_option(options, key));
}

/* Ruby frees a thread's alternate signal stack before the thread ends, so a handler that runs there
 * can damage the heap. An extension in Go needs that stack, and flags Ruby's own handlers for it.
 */
static bool needs_signal_stack(void)
{
	struct sigaction rubys;

	return sigaction(SIGVTALRM, NULL, &rubys) == 0 && rubys.sa_flags & SA_ONSTACK;
}

static void after_fork(void)
{
	tk_rb_counters_after_fork();
	tk_rb_ticker_after_fork();
	tk_rb_memory_after_fork();
}

static void add_source(struct tk_session_options *wanted, const struct tk_source_ops *ops,
                       struct tk_sampling sampling)
{
	wanted->sources[wanted->source_count++] = (struct tk_source_choice){ ops, sampling };
}

/* Time comes first, since a report shows the first event. */
static void choose_sources(struct tk_session_options *wanted, VALUE options)
{
	bool has_time = RTEST(tk_rb_option(options, "time"));
	struct tk_sampling ticks = { .frequency_hz = wanted->frequency_hz };

	wanted->needs_recipe = has_time && !RTEST(tk_rb_option(options, "ticker"));
	wanted->sampler = wanted->needs_recipe ? NULL : &public_api;
	if (has_time && RTEST(tk_rb_option(options, "wall")))
		wanted->mode = TK_MODE_WALL;
	if (has_time && !wanted->needs_recipe && tk_counter_find(&ticks.counter, "cpu-clock", NULL))
		add_source(wanted, &tk_rb_source_ticker, ticks);
	if (RTEST(tk_rb_option(options, "allocations")))
		add_source(wanted, &tk_rb_source_allocations,
		           (struct tk_sampling){ .period = number(options, "allocation_interval") });
	if (RTEST(tk_rb_option(options, "calls")))
		add_source(wanted, &tk_rb_source_calls, (struct tk_sampling){ .period = 1 });
}

static bool begin(struct tk_session_options *wanted, bool has_memory, uint64_t memory_interval,
                  struct tk_error *err)
{
	struct tk_profile *profile = NULL;

	if ((has_memory && !(wanted->alloc = tk_rb_memory_prepare(memory_interval, err))) ||
	    !tk_session_start(wanted, err))
		return false;
	if (!has_memory || tk_rb_memory_start(err))
		return true;
	tk_session_stop(&profile, NULL);
	tk_profile_free(profile);
	return false;
}

/* False if time is to be sampled without the ticker, and this Ruby's frames cannot be read. */
static VALUE start(__attribute__((unused)) VALUE self, VALUE options)
{
	VALUE threads = rb_Array(tk_rb_option(options, "threads"));
	VALUE labels = rb_Array(tk_rb_option(options, "labels"));
	VALUE folder = tk_rb_option(options, "folder");
	VALUE target = tk_rb_option(options, "target");
	VALUE own_folder = tk_rb_option(options, "own_folder");
	uint64_t memory_interval = number(options, "memory_interval");
	VALUE keeps[2];
	uint64_t *owners = ALLOCV_N(uint64_t, keeps[0], RARRAY_LEN(threads));
	const char **texts = ALLOCV_N(const char *, keeps[1], RARRAY_LEN(labels) + 1);
	struct tk_error err = { 0 };
	struct tk_session_options wanted = {
		.fd = NUM2INT(tk_rb_option(options, "fd")),
		.frequency_hz = number(options, "frequency_hz"),
		.target = StringValueCStr(target),
		.owners = { .at = owners, .len = (size_t)RARRAY_LEN(threads) },
		.avoids_signal_stack = !needs_signal_stack(),
		.labels = texts,
	};

	StringValueCStr(own_folder);
	choose_sources(&wanted, options);
	if (!NIL_P(folder)) {
		wanted.folder = StringValueCStr(folder);
		wanted.interval_ns = number(options, "every_ns");
		wanted.max_age_ns = number(options, "max_age_ns");
		wanted.max_bytes = number(options, "max_bytes");
	}
	for (long i = 0; i < RARRAY_LEN(threads); i++)
		owners[i] = tk_rb_owner(RARRAY_AREF(threads, i));
	for (long i = 0; i < RARRAY_LEN(labels); i++)
		texts[i] = rb_string_value_cstr(&(VALUE){ RARRAY_AREF(labels, i) });
	texts[RARRAY_LEN(labels)] = NULL;
	tk_rb_watch_threads();
	bool ok = begin(&wanted, RTEST(tk_rb_option(options, "memory")), memory_interval, &err);
	ALLOCV_END(keeps[0]);
	ALLOCV_END(keeps[1]);
	RB_GC_GUARD(options);
	if (!ok && !(wanted.needs_recipe && err.code == ENOTSUP))
		tk_rb_raise(&err);
	if (ok && wanted.source_count) {
		tk_rb_batch_begin(tk_rb_option(options, "threads"), own_folder, wanted.folder);
		tk_rb_ticker_start();
		tk_rb_counters_start();
	}
	return ok ? Qtrue : Qfalse;
}

/* Takes no more samples of allocations and calls. */
static VALUE stop_counting(VALUE self)
{
	tk_rb_counters_stop();
	return self;
}

/* Lets go of all that goes through Ruby's API. In a forked child, it is the parent's. */
static VALUE forget(VALUE self)
{
	tk_rb_memory_stop(false);
	tk_rb_counters_stop();
	tk_rb_batch_end();
	tk_rb_job_cancel();
	return self;
}

static VALUE flush(VALUE self)
{
	tk_rb_batch_flush();
	return self;
}

/* It keeps the GVL, so that no object moves while the last samples get their names. */
static VALUE stop(VALUE self)
{
	struct tk_profile *profile = NULL;
	struct tk_error err = { 0 };
	int thrown = 0;

	tk_rb_counters_stop();
	tk_rb_memory_stop(true);
	rb_protect(flush, self, &thrown);
	bool is_whole = tk_rb_batch_end();
	bool ok = tk_session_stop(&profile, &err) && (is_whole || tk_fail_memory(&err));

	tk_rb_job_cancel();
	if (thrown || !ok)
		tk_profile_free(profile);
	if (thrown)
		rb_jump_tag(thrown);
	if (!ok)
		tk_rb_raise(&err);
	return profile ? tk_rb_recording_of(profile) : Qnil;
}

/* The samples that are waiting must go first, since they are to have the labels as they were. */
static VALUE label(VALUE self, VALUE thread, VALUE key, VALUE value)
{
	tk_rb_batch_flush();
	tk_notes_add(TK_EVENT_LABEL, &(struct tk_note){ StringValueCStr(key), StringValueCStr(value), 0,
	                                                tk_rb_owner(thread) });
	return self;
}

static VALUE mark(VALUE self, VALUE name, VALUE detail, VALUE since_ns)
{
	tk_rb_batch_flush_for_name();
	tk_notes_add(TK_EVENT_MARK,
	             &(struct tk_note){ StringValueCStr(name), StringValueCStr(detail),
	                                NUM2ULL(since_ns), tk_rb_owner(rb_thread_current()) });
	return self;
}

static VALUE watch(VALUE self, VALUE gc, VALUE gvl)
{
	tk_rb_watch_gc(RTEST(gc));
	tk_rb_watch_gvl(RTEST(gvl));
	return self;
}

void tk_rb_define_sampler(VALUE takibi)
{
	VALUE sampler = rb_define_module_under(takibi, "Sampler");

	pthread_atfork(NULL, NULL, after_fork);
	tk_self_promise_runtime();
	rb_define_singleton_method(sampler, "stop_counting", stop_counting, 0);
	rb_define_singleton_method(sampler, "forget", forget, 0);
	rb_define_singleton_method(sampler, "start", start, 1);
	rb_define_singleton_method(sampler, "stop", stop, 0);
	rb_define_singleton_method(sampler, "label", label, 3);
	rb_define_singleton_method(sampler, "mark", mark, 3);
	rb_define_singleton_method(sampler, "watch", watch, 2);
}
