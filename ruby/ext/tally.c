/* Takibi::Tally: recordings through Ruby's public API. It counts allocations or calls, or samples
 * time where the core cannot read this Ruby's frames. */
#include "book.h"
#include "ticker.h"

#include <ruby/debug.h>

#include "base/clock.h"
#include "profile/labels.h"
#include "profile/metrics.h"

struct tally {
	struct tk_book book;
	VALUE self;
	VALUE threads;   /* those that are wanted, or nil for all */
	VALUE trace;     /* or nil */
	uint64_t period; /* in objects or nanoseconds */
	uint64_t objects_left;
	uint64_t chance;
	bool is_wall;
	uint64_t wall_ns;     /* that has been accounted for */
	struct tk_map cpu_ns; /* likewise, by tid */
	uint32_t program_labels;
};

static void keep_alive(void *pointer)
{
	const struct tally *tally = pointer;

	tk_book_keep_alive(&tally->book);
	rb_gc_mark(tally->self); /* so that it is not moved */
	rb_gc_mark(tally->threads);
	rb_gc_mark(tally->trace);
}

static void free_tally(void *pointer)
{
	struct tally *tally = pointer;

	tk_book_clear(&tally->book);
	tk_map_clear(&tally->cpu_ns);
	ruby_xfree(tally);
}

static const rb_data_type_t tally_type = { "Takibi::Tally", { keep_alive, free_tally } };

static VALUE allocate(VALUE class)
{
	struct tally *tally;
	VALUE self = TypedData_Make_Struct(class, struct tally, &tally_type, tally);

	tally->self = self;
	tally->threads = tally->trace = Qnil;
	return self;
}

/* NULL once it has stopped. */
static struct tally *going(VALUE self)
{
	struct tally *tally = rb_check_typeddata(self, &tally_type);

	return tally->book.profile ? tally : NULL;
}

static bool is_wanted(const struct tally *tally, VALUE thread)
{
	for (long i = 0; !NIL_P(tally->threads) && i < RARRAY_LEN(tally->threads); i++) {
		if (RARRAY_AREF(tally->threads, i) == thread)
			return true;
	}
	return NIL_P(tally->threads);
}

/* The gaps vary, so that none keeps step with a loop. */
static void draw_gap(struct tally *tally)
{
	tally->objects_left = 1 + tk_hash_u64(++tally->chance) % (2 * tally->period - 1);
}

/* The VM's own objects have no class, and others have none yet. */
static uint32_t with_class(struct tk_profile *profile, uint32_t labels, VALUE object)
{
	int type = RB_BUILTIN_TYPE(object);
	VALUE class = type == T_IMEMO || type == T_NODE ? 0 : RBASIC_CLASS(object);
	VALUE name = class && rb_class_real(class) ? rb_class_path_cached(rb_class_real(class)) : Qnil;

	if (!RB_TYPE_P(name, T_STRING))
		return labels;
	uint32_t key = tk_profile_string(profile, "class");
	return tk_profile_relabel(
		profile, labels, key,
		tk_strings_intern(&profile->strings, RSTRING_PTR(name), (size_t)RSTRING_LEN(name)));
}

static void on_allocation(VALUE trace, void *context)
{
	struct tally *tally = context;

	if (--tally->objects_left)
		return;
	draw_gap(tally);
	if (!is_wanted(tally, rb_thread_current()))
		return;
	struct tk_sample sample = tk_book_look(&tally->book, rb_thread_current());
	sample.weight = tally->period;
	sample.labels = with_class(tally->book.profile, sample.labels,
	                           rb_tracearg_object(rb_tracearg_from_tracepoint(trace)));
	(tally->period == 1 ? tk_book_count : tk_book_add)(&tally->book, sample);
}

static void on_call(VALUE trace, void *context)
{
	struct tally *tally = context;
	rb_trace_arg_t *call = rb_tracearg_from_tracepoint(trace);

	if (!is_wanted(tally, rb_thread_current()))
		return;
	struct tk_sample sample = tk_book_look(&tally->book, rb_thread_current());
	if (rb_tracearg_event_flag(call) == RUBY_EVENT_C_CALL && !NIL_P(rb_tracearg_method_id(call)))
		sample.stack = tk_book_call(&tally->book, sample.stack, rb_tracearg_defined_class(call),
		                            SYM2ID(rb_tracearg_method_id(call)));
	tk_book_count(&tally->book, sample);
}

static void add_ticks(struct tally *tally, VALUE thread, enum tk_state state, uint64_t ticks)
{
	if (!ticks || !is_wanted(tally, thread))
		return;
	struct tk_sample sample = tk_book_look(&tally->book, thread);
	sample.ticks = (uint32_t)TK_MIN(ticks, UINT32_MAX);
	sample.weight = ticks * tally->period;
	sample.state = state;
	sample.duration_ns = state == TK_STATE_RUNNING ? 0 : sample.weight;
	tk_book_add(&tally->book, sample);
}

/* The periods of CPU time that the calling thread has used since it was last asked, up to a limit.
 */
static uint64_t take_cpu_ticks(struct tally *tally, uint64_t most)
{
	uint64_t tid = (uint64_t)gettid();
	uint64_t now_ns = tk_clock_ns(CLOCK_THREAD_CPUTIME_ID);
	uint64_t before_ns = tk_map_get(&tally->cpu_ns, tid);

	before_ns = before_ns && before_ns <= now_ns ? before_ns : now_ns;
	uint64_t ticks = TK_MIN((now_ns - before_ns) / tally->period, most);
	tk_map_put(&tally->cpu_ns, tid, before_ns + ticks * tally->period);
	return ticks;
}

/* A job waits for the end of a call into C or of a sleep, so it counts for all the periods that
 * have passed. Only the thread that has the GVL can have been running, and its CPU time says how
 * long. */
static void on_tick(void *context)
{
	struct tally *tally = context;

	if (!tally->is_wall) {
		add_ticks(tally, rb_thread_current(), TK_STATE_RUNNING, take_cpu_ticks(tally, UINT64_MAX));
		return;
	}
	uint64_t ticks = (tk_now_ns() - tally->wall_ns) / tally->period;
	uint64_t running = take_cpu_ticks(tally, ticks);
	tally->wall_ns += ticks * tally->period;
	add_ticks(tally, rb_thread_current(), TK_STATE_RUNNING, running);
	VALUE self = tally->self;
	VALUE threads = rb_funcall(rb_cThread, rb_intern("list"), 0);
	/* Another thread may have stopped it during that call, and let go of it. */
	for (long i = 0; tally->book.profile && i < RARRAY_LEN(threads); i++) {
		VALUE thread = RARRAY_AREF(threads, i);

		add_ticks(tally, thread, TK_STATE_BLOCKED,
		          thread == rb_thread_current() ? ticks - running : ticks);
	}
	RB_GC_GUARD(self);
}

static void describe(struct tally *tally, VALUE options, const char *metric, const char *unit)
{
	VALUE target = tk_rb_option(options, "target");
	VALUE labels = rb_Array(tk_rb_option(options, "labels"));
	struct tk_error err = { 0 };

	if (!tk_book_begin(&tally->book, metric, unit))
		rb_memerror();
	struct tk_profile *profile = tally->book.profile;
	tally->threads = tk_rb_option(options, "threads");
	tk_profile_set_text(profile, TK_FACT_TARGET, StringValueCStr(target));
	tk_profile_set_text(profile, TK_FACT_SAMPLER, "Ruby's API");
	tk_profile_set_text(profile, TK_FACT_SAMPLER_REASON, "from inside the program");
	for (long i = 0; i < RARRAY_LEN(labels); i++) {
		const char *texts[] = { rb_string_value_cstr(&(VALUE){ RARRAY_AREF(labels, i) }), NULL };

		if (!tk_profile_add_labels(profile, &tally->program_labels, texts, &err))
			tk_rb_raise(&err);
	}
}

static void trace(struct tally *tally, rb_event_flag_t events, void (*hook)(VALUE, void *))
{
	struct tk_metric *metric =
		&tally->book.profile->metrics.at[tk_profile_default_metric(tally->book.profile)];

	metric->kind = TK_METRIC_COUNT;
	metric->period = tally->period;
	metric->is_exact = tally->period == 1;
	tally->trace = rb_tracepoint_new(Qnil, events, hook, tally);
	rb_tracepoint_enable(tally->trace);
}

static VALUE allocations(VALUE self, VALUE options)
{
	struct tally *tally = rb_check_typeddata(self, &tally_type);

	tally->period = NUM2ULL(tk_rb_option(options, "allocation_interval"));
	tally->chance = tk_now_ns();
	describe(tally, options, "allocations", "objects");
	draw_gap(tally);
	trace(tally, RUBY_INTERNAL_EVENT_NEWOBJ, on_allocation);
	return self;
}

static VALUE calls(VALUE self, VALUE options)
{
	struct tally *tally = rb_check_typeddata(self, &tally_type);

	tally->period = 1;
	describe(tally, options, "calls", "calls");
	trace(tally, RUBY_EVENT_CALL | RUBY_EVENT_C_CALL, on_call);
	return self;
}

static VALUE time_(VALUE self, VALUE options)
{
	struct tally *tally = rb_check_typeddata(self, &tally_type);
	uint64_t frequency_hz = NUM2ULL(tk_rb_option(options, "frequency_hz"));
	struct tk_error err = { 0 };

	tally->period = TK_SECOND / frequency_hz;
	tally->is_wall = RTEST(tk_rb_option(options, "wall"));
	describe(tally, options, "cpu-clock", TK_UNIT_TIME);
	struct tk_profile *profile = tally->book.profile;
	struct tk_metric *metric = &profile->metrics.at[tk_profile_default_metric(profile)];
	metric->kind = tally->is_wall ? TK_METRIC_WALL_TIME : TK_METRIC_CPU_TIME;
	metric->frequency_hz = frequency_hz;
	tk_profile_warn(profile, "takibi cannot read this Ruby's frames by itself, so there are no C "
	                         "frames, and samples fall only where Ruby checks for interrupts\n"
	                         "A newer takibi may know this Ruby.");
	tally->wall_ns = tk_now_ns();
	tk_map_put(&tally->cpu_ns, (uint64_t)gettid(), tk_clock_ns(CLOCK_THREAD_CPUTIME_ID));
	if (!tk_ticker_start(tally->period, on_tick, tally, &err))
		tk_rb_raise(&err);
	return self;
}

static VALUE halt(VALUE self)
{
	const struct tally *tally = rb_check_typeddata(self, &tally_type);

	if (NIL_P(tally->trace))
		tk_ticker_stop();
	else
		rb_tracepoint_disable(tally->trace);
	return self;
}

/* For after halt. */
static VALUE finish(VALUE self, VALUE own_folder)
{
	struct tally *tally = going(self);

	if (!tally)
		return Qnil;
	tk_book_finish(&tally->book, tally->program_labels, StringValueCStr(own_folder));
	RB_GC_GUARD(own_folder);
	VALUE bytes = tk_rb_recording_of(tk_move(tally->book.profile));
	tk_book_clear(&tally->book);
	return bytes;
}

static VALUE label(VALUE self, VALUE thread, VALUE key, VALUE value)
{
	if (going(self))
		tk_book_label(&going(self)->book, thread, StringValueCStr(key), StringValueCStr(value));
	return self;
}

static VALUE mark(VALUE self, VALUE name, VALUE detail, VALUE since_ns)
{
	if (going(self) && is_wanted(going(self), rb_thread_current()))
		tk_book_mark(&going(self)->book, StringValueCStr(name), StringValueCStr(detail),
		             NUM2ULL(since_ns));
	return self;
}

void tk_rb_define_tally(VALUE takibi)
{
	VALUE tally = rb_define_class_under(takibi, "Tally", rb_cObject);

	rb_define_alloc_func(tally, allocate);
	rb_define_method(tally, "allocations", allocations, 1);
	rb_define_method(tally, "calls", calls, 1);
	rb_define_method(tally, "time", time_, 1);
	rb_define_method(tally, "halt", halt, 0);
	rb_define_method(tally, "finish", finish, 1);
	rb_define_method(tally, "label", label, 3);
	rb_define_method(tally, "mark", mark, 3);
}
